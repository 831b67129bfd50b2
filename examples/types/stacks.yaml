heat_template_version: 2021-04-16
description: Two ways to nest the stack in parts/disk.yaml.

resources:
  data:
    type: OS::Heat::Stack
    properties:
      template: {get_file: parts/disk.yaml}
      parameters: {size: 10}

  logs:
    type: AWS::CloudFormation::Stack
    properties:
      TemplateURL: parts/disk.yaml
      Parameters: {size: 5}
