heat_template_version: 2021-04-16
description: An HTTP load balancer, and what an administrator offers to balancers.

resources:
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: private-subnet}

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

  member:
    type: OS::Octavia::PoolMember
    properties: {pool: {get_resource: pool}, address: 10.0.0.9, protocol_port: 8080}

  monitor:
    type: OS::Octavia::HealthMonitor
    properties:
      pool: {get_resource: pool}
      type: HTTP
      url_path: /health
      delay: 5
      timeout: 3
      max_retries: 2

  reject:
    type: OS::Octavia::L7Policy
    properties: {listener: {get_resource: listener}, action: REJECT}

  admin_pages:
    type: OS::Octavia::L7Rule
    properties:
      l7policy: {get_resource: reject}
      type: PATH
      compare_type: STARTS_WITH
      value: /admin

  flavor_profile:
    type: OS::Octavia::FlavorProfile
    properties:
      provider_name: amphora
      flavor_data: '{"loadbalancer_topology": "ACTIVE_STANDBY"}'

  flavor:
    type: OS::Octavia::Flavor
    properties: {name: redundant, flavor_profile: {get_resource: flavor_profile}}

  zone_profile:
    type: OS::Octavia::AvailabilityZoneProfile
    properties:
      provider_name: amphora
      availability_zone_data: '{"compute_zone": "nova"}'

  zone:
    type: OS::Octavia::AvailabilityZone
    properties: {name: east, availability_zone_profile: {get_resource: zone_profile}}
