heat_template_version: 2021-04-16
description: An NFS share, and what shares on share servers need.

resources:
  files:
    type: OS::Manila::Share
    properties:
      share_protocol: NFS
      size: 10
      access_rules: [{access_type: ip, access_to: 10.0.0.0/24}]

  directory:
    type: OS::Manila::SecurityService
    properties: {type: ldap, server: ldap.example.org}

  share_network:
    type: OS::Manila::ShareNetwork
    properties:
      neutron_subnet: private-subnet
      security_services: [{get_resource: directory}]

  dedicated:
    type: OS::Manila::ShareType
    properties: {name: dedicated, driver_handles_share_servers: true}
