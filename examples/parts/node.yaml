heat_template_version: 2021-04-16
description: A server with a volume attached.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  volume_size: {type: number, description: In GiB., default: 1}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks:
        - network: {get_param: network}

  volume:
    type: OS::Cinder::Volume
    properties:
      size: {get_param: volume_size}

  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: volume}

outputs:
  address:
    value: {get_attr: [server, networks, {get_param: network}, 0]}
