heat_template_version: 2021-04-16
description: A workflow, and two ways to run it.

resources:
  greet:
    type: OS::Mistral::Workflow
    properties:
      type: direct
      input: {who: world}
      tasks:
        - {name: say, action: std.echo, input: {output: Hello <% $.who %>}}

  nightly:
    type: OS::Mistral::CronTrigger
    properties:
      pattern: 0 3 * * *
      workflow: {name: {get_resource: greet}, input: {who: night shift}}

  greeting:
    type: OS::Mistral::ExternalResource
    properties:
      actions:
        CREATE: {workflow: {get_resource: greet}}
      input: {who: new stack}
