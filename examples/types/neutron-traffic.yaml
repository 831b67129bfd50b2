heat_template_version: 2021-04-16
description: A firewall, a trunk, a tap and a service chain.

resources:
  https:
    type: OS::Neutron::FirewallRule
    properties: {action: allow, protocol: tcp, destination_port: 443}

  policy:
    type: OS::Neutron::FirewallPolicy
    properties:
      firewall_rules: [{get_resource: https}]

  firewall:
    type: OS::Neutron::Firewall
    properties:
      firewall_policy_id: {get_resource: policy}
      value_specs: {router_ids: [router1]}

  parent:
    type: OS::Neutron::Port
    properties: {network: private}

  child:
    type: OS::Neutron::Port
    properties: {network: private}

  trunk:
    type: OS::Neutron::Trunk
    properties:
      port: {get_resource: parent}
      sub_ports:
        - {port: {get_resource: child}, segmentation_type: vlan, segmentation_id: 5}

  client_port:
    type: OS::Neutron::Port
    properties: {network: private}

  filter_port:
    type: OS::Neutron::Port
    properties: {network: private}

  filter:
    type: OS::Nova::Server
    properties:
      image: debian-12
      flavor: m1.small
      networks: [{port: {get_resource: filter_port}}]

  tap:
    type: OS::Neutron::TaaS::TapService
    properties: {name: monitor, port: {get_resource: filter_port}}

  flow:
    type: OS::Neutron::TaaS::TapFlow
    properties:
      tap_service: {get_resource: tap}
      port: {get_resource: client_port}

  pair:
    type: OS::Neutron::PortPair
    depends_on: filter
    properties:
      ingress: {get_resource: filter_port}
      egress: {get_resource: filter_port}

  filters:
    type: OS::Neutron::PortPairGroup
    properties:
      port_pairs: [{get_resource: pair}]

  from_client:
    type: OS::Neutron::FlowClassifier
    properties: {protocol: tcp, logical_source_port: {get_resource: client_port}}

  chain:
    type: OS::Neutron::PortChain
    properties:
      port_pair_groups: [{get_resource: filters}]
      flow_classifiers: [{get_resource: from_client}]
