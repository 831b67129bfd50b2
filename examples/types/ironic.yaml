heat_template_version: 2021-04-16
description: A network card of a bare metal node.

resources:
  card:
    type: OS::Ironic::Port
    properties: {node: node-1, address: "52:54:00:ab:00:01"}
