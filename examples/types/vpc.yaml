heat_template_version: 2021-04-16
description: A VPC with one subnet that can reach the internet.

resources:
  vpc:
    type: AWS::EC2::VPC
    properties: {CidrBlock: 10.9.0.0/16}

  front:
    type: AWS::EC2::Subnet
    properties: {VpcId: {get_resource: vpc}, CidrBlock: 10.9.0.0/24}

  table:
    type: AWS::EC2::RouteTable
    properties: {VpcId: {get_resource: vpc}}

  routed:
    type: AWS::EC2::SubnetRouteTableAssociation
    properties:
      RouteTableId: {get_resource: table}
      SubnetId: {get_resource: front}

  internet:
    type: AWS::EC2::InternetGateway

  attachment:
    type: AWS::EC2::VPCGatewayAttachment
    properties:
      VpcId: {get_resource: vpc}
      InternetGatewayId: {get_resource: internet}

  interface:
    type: AWS::EC2::NetworkInterface
    properties: {SubnetId: {get_resource: front}, PrivateIpAddress: 10.9.0.9}
