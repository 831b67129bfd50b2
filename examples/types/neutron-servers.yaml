heat_template_version: 2021-04-16
description: Floating IPs and a security group, under the names that Nova and AWS give them.

resources:
  group:
    type: AWS::EC2::SecurityGroup
    properties:
      GroupDescription: Web servers
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0}

  instance:
    type: AWS::EC2::Instance
    properties:
      ImageId: debian-12
      InstanceType: m1.small
      SecurityGroups: [{get_resource: group}]

  elastic_ip:
    type: AWS::EC2::EIP

  elastic_association:
    type: AWS::EC2::EIPAssociation
    properties:
      EIP: {get_resource: elastic_ip}
      InstanceId: {get_resource: instance}

  server:
    type: OS::Nova::Server
    properties: {image: debian-12, flavor: m1.small, networks: [{network: private}]}

  address:
    type: OS::Nova::FloatingIP
    properties: {pool: public}

  association:
    type: OS::Nova::FloatingIPAssociation
    properties:
      floating_ip: {get_resource: address}
      server_id: {get_resource: server}
