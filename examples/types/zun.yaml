heat_template_version: 2021-04-16
description: A container with a volume.

resources:
  web:
    type: OS::Zun::Container
    properties:
      image: nginx
      cpu: 1
      memory: 256
      networks: [{network: private}]
      mounts: [{mount_path: /usr/share/nginx/html, volume_size: 1}]
