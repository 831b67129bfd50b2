heat_template_version: '2021-04-16'
resources:
  data: &id001
    type: OS::Heat::None
  logs: *id001
