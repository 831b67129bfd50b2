heat_template_version: 2021-04-16
description: A database and a group of workers. Each is a server with a volume of its own.

parameters:
  worker_count:
    type: number
    description: How many workers to run.
    default: 3
    constraints:
      - range: {min: 0}
  image: {type: string, default: cirros}
  flavor: {type: string, default: m1.tiny}
  network: {type: string, default: private}

resources:
  database:
    type: parts/node.yaml
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      network: {get_param: network}
      volume_size: 2

  workers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: worker_count}
      resource_def:
        type: parts/node.yaml
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          network: {get_param: network}

outputs:
  database_address:
    value: {get_attr: [database, address]}
  worker_addresses:
    value: {get_attr: [workers, address]}
