heat_template_version: 2021-04-16
description: A load balancer, a group of web servers and a database, on a network of their own.

parameters:
  image: {type: string, constraints: [{custom_constraint: glance.image}]}
  flavor: {type: string, constraints: [{custom_constraint: nova.flavor}]}
  public_network: {type: string, default: public}
  office:
    type: string
    description: The addresses from which people may log in.
    constraints: [{custom_constraint: net_cidr}]
  web_servers: {type: number, default: 1}
  database_size: {type: number, default: 1, description: In GiB.}

resources:
  network:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.20.0.0/24
  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: {get_param: public_network}}
  uplink:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}

  balancer:
    type: OS::Octavia::LoadBalancer
    properties:
      vip_subnet: {get_resource: subnet}
  listener:
    type: OS::Octavia::Listener
    properties:
      loadbalancer: {get_resource: balancer}
      protocol: HTTP
      protocol_port: 80
  pool:
    type: OS::Octavia::Pool
    properties:
      listener: {get_resource: listener}
      protocol: HTTP
      lb_algorithm: ROUND_ROBIN
  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_attr: [balancer, vip_port_id]}

  web_firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 80, port_range_max: 80, remote_ip_prefix: 10.20.0.0/24}
        - {protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: {get_param: office}}
  web:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {min_in_service: 1, max_batch_size: 1}
    properties:
      count: {get_param: web_servers}
      resource_def:
        type: parts/web.yaml
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          subnet: {get_resource: subnet}
          firewall: {get_resource: web_firewall}
          pool: {get_resource: pool}
          database_address: {get_attr: [database, address]}

  database:
    type: parts/database.yaml
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      subnet: {get_resource: subnet}
      clients: {get_resource: web_firewall}
      size: {get_param: database_size}

outputs:
  url:
    value: {list_join: ["", ["http://", {get_attr: [address, floating_ip_address]}]]}
