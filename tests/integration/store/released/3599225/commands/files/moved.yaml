heat_template_version: '2021-04-16'
resources:
  db:
    type: volume.yaml
  logs:
    type: OS::Cinder::Volume
    properties:
      size: 2
    depends_on: db
