heat_template_version: 2021-04-16
description: A queue, and ways to reach its messages.

resources:
  orders:
    type: OS::Zaqar::Queue
    properties: {name: orders}

  post_orders:
    type: OS::Zaqar::SignedQueueURL
    properties: {queue: {get_resource: orders}, methods: [POST], ttl: 3600}

  mail:
    type: OS::Zaqar::Subscription
    properties:
      queue_name: {get_resource: orders}
      subscriber: mailto:sales@example.org

  ship:
    type: OS::Mistral::Workflow
    properties: {type: direct, tasks: [{name: ship, action: std.noop}]}

  on_order:
    type: OS::Zaqar::MistralTrigger
    properties:
      queue_name: {get_resource: orders}
      workflow_id: {get_resource: ship}
