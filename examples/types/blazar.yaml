heat_template_version: 2021-04-16
description: A compute host, reserved for a day.

resources:
  host:
    type: OS::Blazar::Host
    properties: {name: compute1, extra_capability: {gpu: "yes"}}

  lease:
    type: OS::Blazar::Lease
    depends_on: host
    properties:
      name: experiment
      start_date: 2099-01-01 00:00
      end_date: 2099-01-02 00:00
      reservations: [{resource_type: "physical:host", min: 1, max: 1}]
