heat_template_version: 2021-04-16
description: A Kubernetes cluster.

resources:
  kubernetes:
    type: OS::Magnum::ClusterTemplate
    properties:
      coe: kubernetes
      image: fedora-coreos
      external_network: public
      flavor: m1.small
      master_flavor: m1.small
      docker_storage_driver: overlay

  key:
    type: OS::Nova::KeyPair
    properties: {name: cluster, save_private_key: true}

  cluster:
    type: OS::Magnum::Cluster
    properties:
      cluster_template: {get_resource: kubernetes}
      keypair: {get_resource: key}
      node_count: 3
