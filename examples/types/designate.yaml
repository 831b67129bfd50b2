heat_template_version: 2021-04-16
description: A zone with one record.

resources:
  zone:
    type: OS::Designate::Zone
    properties: {name: example.org., email: dns@example.org}

  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, name: www, type: A, records: [192.0.2.1]}
