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
      user_data: two
      user_data_format: RAW
  bad:
    type: OS::Heat::TestResource
    properties:
      fail: true
    depends_on: server
