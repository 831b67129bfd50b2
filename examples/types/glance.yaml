heat_template_version: 2021-04-16
description: An image that Glance downloads.

resources:
  image:
    type: OS::Glance::WebImage
    properties:
      name: appliance
      location: https://images.example.org/appliance.qcow2
      container_format: bare
      disk_format: qcow2
