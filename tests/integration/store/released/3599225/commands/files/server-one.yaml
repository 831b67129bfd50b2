heat_template_version: '2021-04-16'
resources:
  data:
    type: OS::Cinder::Volume
    properties:
      size: 1
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.tiny
      user_data: one
      user_data_format: RAW
