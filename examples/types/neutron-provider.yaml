heat_template_version: 2021-04-16
description: >-
  What an administrator sets up: physical networks, address pools, QoS and metering.

resources:
  campus:
    type: OS::Neutron::ProviderNet
    properties: {network_type: vlan, physical_network: physnet1, segmentation_id: 100}

  network:
    type: OS::Neutron::Net

  rack:
    type: OS::Neutron::Segment
    properties:
      network: {get_resource: network}
      network_type: vlan
      physical_network: physnet1
      segmentation_id: 101

  team:
    type: OS::Keystone::Project

  shared_with_team:
    type: OS::Neutron::RBACPolicy
    properties:
      object_type: network
      object_id: {get_resource: network}
      action: access_as_shared
      target_tenant: {get_resource: team}

  scope:
    type: OS::Neutron::AddressScope
    properties: {name: company}

  pool:
    type: OS::Neutron::SubnetPool
    properties:
      address_scope: {get_resource: scope}
      prefixes: [10.64.0.0/16]
      default_prefixlen: 24

  policy:
    type: OS::Neutron::QoSPolicy
    properties: {name: standard}

  limit:
    type: OS::Neutron::QoSBandwidthLimitRule
    properties: {policy: {get_resource: policy}, max_kbps: 2000}

  marking:
    type: OS::Neutron::QoSDscpMarkingRule
    properties: {policy: {get_resource: policy}, dscp_mark: 16}

  bandwidth:
    type: OS::Neutron::QoSMinimumBandwidthRule
    properties: {policy: {get_resource: policy}, min_kbps: 100}

  packet_rate:
    type: OS::Neutron::QoSMinimumPacketRateRule
    properties: {policy: {get_resource: policy}, min_kpps: 10}

  label:
    type: OS::Neutron::MeteringLabel
    properties: {name: office}

  from_office:
    type: OS::Neutron::MeteringRule
    properties:
      metering_label_id: {get_resource: label}
      remote_ip_prefix: 192.0.2.0/24

  switch:
    type: OS::Neutron::L2Gateway
    properties:
      name: edge
      devices:
        - {device_name: switch-1, interfaces: [{name: eth0}]}

  bridge:
    type: OS::Neutron::L2GatewayConnection
    properties:
      l2_gateway_id: {get_resource: switch}
      network_id: {get_resource: network}
      segmentation_id: 10

  nsx_gateway:
    type: OS::Neutron::NetworkGateway
    properties:
      devices: [{id: device-1, interface_name: eth0}]
      connections:
        - {network: {get_resource: network}, segmentation_type: vlan, segmentation_id: 11}
