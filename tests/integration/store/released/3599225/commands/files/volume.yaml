heat_template_version: '2021-04-16'
resources:
  data:
    type: OS::Cinder::Volume
    properties:
      size: 1
