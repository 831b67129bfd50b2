heat_template_version: 2021-04-16
description: A database server, whose data is on a volume that is backed up before any delete.

parameters:
  image: {type: string}
  flavor: {type: string}
  subnet: {type: string}
  clients: {type: string, description: The security group that may connect.}
  size: {type: number}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
  from_clients:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: firewall}
      protocol: tcp
      port_range_min: 5432
      port_range_max: 5432
      remote_group: {get_param: clients}
  # The web servers are the way in for people too.
  logins:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: firewall}
      protocol: tcp
      port_range_min: 22
      port_range_max: 22
      remote_group: {get_param: clients}
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{subnet: {get_param: subnet}}]
      security_groups: [{get_resource: firewall}]
      metadata: {role: database}
  data:
    type: OS::Cinder::Volume
    deletion_policy: Snapshot
    properties:
      size: {get_param: size}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: data}

outputs:
  address: {value: {get_attr: [server, first_address]}}
