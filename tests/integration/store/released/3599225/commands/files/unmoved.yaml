heat_template_version: '2021-04-16'
resources:
  old.disk:
    type: OS::Cinder::Volume
    properties:
      size: 1
