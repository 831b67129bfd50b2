heat_template_version: 2021-04-16
description: One group of each type, and the policies that resize them.

resources:
  disks:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: OS::Cinder::Volume
        properties: {name: disk-%index%, size: 1}

  steps:
    type: OS::Heat::ResourceChain
    properties:
      resources: [OS::Neutron::Net, OS::Neutron::Router]
      resource_properties: {name: staging}

  workers:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 5
      resource:
        type: OS::Nova::Server
        properties: {image: debian-12, flavor: m1.small, networks: [{network: private}]}

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
      cooldown: 60

  launch:
    type: AWS::AutoScaling::LaunchConfiguration
    properties: {ImageId: debian-12, InstanceType: m1.small}

  instances:
    type: OS::Heat::InstanceGroup
    properties:
      LaunchConfigurationName: {get_resource: launch}
      AvailabilityZones: [nova]
      Size: 2

  fleet:
    type: AWS::AutoScaling::AutoScalingGroup
    properties:
      LaunchConfigurationName: {get_resource: launch}
      AvailabilityZones: [nova]
      MinSize: 1
      MaxSize: 5

  grow_fleet:
    type: AWS::AutoScaling::ScalingPolicy
    properties:
      AutoScalingGroupName: {get_resource: fleet}
      AdjustmentType: ChangeInCapacity
      ScalingAdjustment: 1

  server:
    type: AWS::EC2::Instance
    properties: {ImageId: debian-12, InstanceType: m1.small}

  restarter:
    type: OS::Heat::HARestarter
    properties: {InstanceId: {get_resource: server}}
