heat_template_version: '2021-04-16'
resources:
  db:
    type: volume.yaml
  db.backup:
    type: OS::Cinder::Volume
    properties:
      size: 2
