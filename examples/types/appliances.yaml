heat_template_version: 2021-04-16
description: A load balancer and a database, each on a server of its own.

resources:
  web:
    type: AWS::EC2::Instance
    properties: {ImageId: debian-12, InstanceType: m1.small}

  balancer:
    type: AWS::ElasticLoadBalancing::LoadBalancer
    properties:
      AvailabilityZones: [nova]
      Instances: [{get_resource: web}]
      Listeners: [{LoadBalancerPort: 80, InstancePort: 8080, Protocol: HTTP}]

  password:
    type: OS::Heat::RandomString

  database:
    type: AWS::RDS::DBInstance
    properties:
      Engine: MySQL
      DBName: shop
      MasterUsername: owner
      MasterUserPassword: {get_attr: [password, value]}
      DBInstanceClass: db.m1.small
      AllocatedStorage: 5
