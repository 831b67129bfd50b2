heat_template_version: 2021-04-16
description: A database server and a database cluster.

resources:
  password:
    type: OS::Heat::RandomString

  database:
    type: OS::Trove::Instance
    properties:
      flavor: m1.small
      size: 5
      networks: [{network: private}]
      databases: [{name: shop}]
      users:
        - {name: clerk, password: {get_attr: [password, value]}, databases: [shop]}

  cluster:
    type: OS::Trove::Cluster
    properties:
      datastore_type: mariadb
      datastore_version: "10.4"
      instances:
        - {flavor: m1.small, volume_size: 5, networks: [{network: private}]}
        - {flavor: m1.small, volume_size: 5, networks: [{network: private}]}
        - {flavor: m1.small, volume_size: 5, networks: [{network: private}]}
