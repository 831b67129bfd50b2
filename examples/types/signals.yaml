heat_template_version: 2021-04-16
description: Wait conditions with their handles, and an access key for a guest.

resources:
  handle:
    type: OS::Heat::WaitConditionHandle

  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, timeout: 600}

  swift_handle:
    type: OS::Heat::SwiftSignalHandle

  swift_wait:
    type: OS::Heat::SwiftSignal
    properties: {handle: {get_resource: swift_handle}, timeout: 600}

  aws_handle:
    type: AWS::CloudFormation::WaitConditionHandle

  aws_wait:
    type: AWS::CloudFormation::WaitCondition
    properties: {Handle: {get_resource: aws_handle}, Timeout: 600}

  update_handle:
    type: OS::Heat::UpdateWaitConditionHandle

  update_wait:
    type: AWS::CloudFormation::WaitCondition
    properties: {Handle: {get_resource: update_handle}, Timeout: 600}

  server:
    type: AWS::EC2::Instance
    properties: {ImageId: debian-12, InstanceType: m1.small}

  read_server:
    type: OS::Heat::AccessPolicy
    properties: {AllowedResources: [server]}

  guest:
    type: AWS::IAM::User
    properties: {Policies: [{get_resource: read_server}]}

  guest_key:
    type: AWS::IAM::AccessKey
    properties: {UserName: {get_resource: guest}}
