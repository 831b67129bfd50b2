heat_template_version: 2021-04-16
description: A routed network, with a port that the outside can reach.

resources:
  network:
    type: OS::Neutron::Net
    properties: {name: web}

  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.8.0.0/24
      dns_nameservers: [192.0.2.53]

  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: public}

  interface:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}

  web_group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 443, port_range_max: 443}
        - {remote_mode: remote_group_id}

  ssh:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: web_group}
      protocol: tcp
      port_range_min: 22
      port_range_max: 22
      remote_ip_prefix: 192.0.2.0/24

  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: network}
      fixed_ips: [{ip_address: 10.8.0.10}]
      security_groups: [{get_resource: web_group}]

  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}

  association:
    type: OS::Neutron::FloatingIPAssociation
    properties:
      floatingip_id: {get_resource: address}
      port_id: {get_resource: port}
