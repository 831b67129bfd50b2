heat_template_version: 2021-04-16
description: A router with static routes, port forwarding and a VPN tunnel.

resources:
  network:
    type: OS::Neutron::Net

  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 10.8.0.0/24}

  router:
    type: OS::Neutron::Router

  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}

  gateway:
    type: OS::Neutron::RouterGateway
    properties: {router_id: {get_resource: router}, network: public}

  route:
    type: OS::Neutron::ExtraRoute
    properties:
      router_id: {get_resource: router}
      destination: 10.20.0.0/24
      nexthop: 10.8.0.9

  routes:
    type: OS::Neutron::ExtraRouteSet
    properties:
      router: {get_resource: router}
      routes:
        - {destination: 10.21.0.0/24, nexthop: 10.8.0.9}
        - {destination: 10.22.0.0/24, nexthop: 10.8.0.9}

  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: network}, fixed_ips: [{ip_address: 10.8.0.10}]}

  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}

  ssh:
    type: OS::Neutron::FloatingIPPortForward
    properties:
      floating_ip: {get_resource: address}
      protocol: tcp
      external_port: 2222
      internal_port: {get_resource: port}
      internal_ip_address: 10.8.0.10
      internal_port_number: 22

  vpn:
    type: OS::Neutron::VPNService
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}

  ike:
    type: OS::Neutron::IKEPolicy
    properties: {ike_version: v2, encryption_algorithm: aes-256}

  ipsec:
    type: OS::Neutron::IPsecPolicy
    properties: {encryption_algorithm: aes-256, lifetime: {value: 3600}}

  shared_key:
    type: OS::Heat::RandomString

  tunnel:
    type: OS::Neutron::IPsecSiteConnection
    properties:
      vpnservice_id: {get_resource: vpn}
      ikepolicy_id: {get_resource: ike}
      ipsecpolicy_id: {get_resource: ipsec}
      peer_address: 192.0.2.1
      peer_id: 192.0.2.1
      peer_cidrs: [10.30.0.0/24]
      psk: {get_attr: [shared_key, value]}
