heat_template_version: '2021-04-16'
resources:
  cache: &id001
    type: OS::Heat::None
  db.backup: *id001
  db.data: *id001
  db:
    type: inner.yaml
  web.v1:
    type: other.yaml
