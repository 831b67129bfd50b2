heat_template_version: '2021-04-16'
resources:
  first:
    type: OS::Cinder::Volume
    properties:
      size: 1
  second:
    type: OS::Cinder::Volume
    properties:
      size: 2
    depends_on: first
