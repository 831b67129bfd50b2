heat_template_version: 2021-04-16
description: Volumes on a server, and a volume type with encryption and limits.

resources:
  server:
    type: OS::Nova::Server
    properties: {image: debian-12, flavor: m1.small, networks: [{network: private}]}

  data:
    type: OS::Cinder::Volume
    properties: {name: data, size: 10}

  data_attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: data}

  logs:
    type: AWS::EC2::Volume
    properties: {Size: 5, AvailabilityZone: nova}

  logs_attachment:
    type: AWS::EC2::VolumeAttachment
    properties:
      InstanceId: {get_resource: server}
      VolumeId: {get_resource: logs}
      Device: /dev/vdc

  secure:
    type: OS::Cinder::VolumeType
    properties: {name: secure, description: Encrypted volumes}

  encryption:
    type: OS::Cinder::EncryptedVolumeType
    properties:
      volume_type: {get_resource: secure}
      provider: luks
      cipher: aes-xts-plain64

  slow:
    type: OS::Cinder::QoSSpecs
    properties:
      specs: {read_iops_sec: 100, consumer: front-end}

  secure_is_slow:
    type: OS::Cinder::QoSAssociation
    properties:
      qos_specs: {get_resource: slow}
      volume_types: [{get_resource: secure}]
