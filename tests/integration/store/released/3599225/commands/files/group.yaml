heat_template_version: '2021-04-16'
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 2
      resource_def:
        type: OS::Cinder::Volume
        properties:
          size:
            get_param: size
    update_policy:
      rolling_update:
        max_batch_size: 1
        min_in_service: 2
parameters:
  size:
    type: number
