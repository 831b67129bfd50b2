heat_template_version: 2021-04-16
description: A server with its key pair, and what an administrator offers to servers.

resources:
  key:
    type: OS::Nova::KeyPair
    properties: {name: deploy, save_private_key: true}

  apart:
    type: OS::Nova::ServerGroup
    properties: {policies: [anti-affinity]}

  web:
    type: OS::Nova::Server
    properties:
      image: debian-12
      flavor: m1.small
      key_name: {get_resource: key}
      networks: [{network: private}]
      scheduler_hints: {group: {get_resource: apart}}
      user_data_format: RAW
      user_data: |
        #!/bin/sh
        apt-get install -y nginx

  instance:
    type: AWS::EC2::Instance
    properties: {ImageId: debian-12, InstanceType: m1.small}

  launch:
    type: AWS::AutoScaling::LaunchConfiguration
    properties: {ImageId: debian-12, InstanceType: m1.small}

  large:
    type: OS::Nova::Flavor
    properties: {name: large, ram: 16384, vcpus: 8, disk: 40}

  fast_hosts:
    type: OS::Nova::HostAggregate
    properties: {name: fast, availability_zone: fast, metadata: {ssd: "true"}}
