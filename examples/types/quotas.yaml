heat_template_version: 2021-04-16
description: A project and its quotas.

resources:
  team:
    type: OS::Keystone::Project

  compute:
    type: OS::Nova::Quota
    properties: {project: {get_resource: team}, cores: 64, instances: 8}

  storage:
    type: OS::Cinder::Quota
    properties: {project: {get_resource: team}, gigabytes: 500, volumes: 20}

  networking:
    type: OS::Neutron::Quota
    properties: {project: {get_resource: team}, floatingip: 2, network: 5}

  balancing:
    type: OS::Octavia::Quota
    properties: {project: {get_resource: team}, loadbalancer: 2}
