heat_template_version: 2021-04-16
description: Configurations for a server's first boot, and deployments to it afterwards.

resources:
  script:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh
        systemctl enable --now nginx

  packages:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config: {packages: [nginx]}

  first_boot:
    type: OS::Heat::MultipartMime
    properties:
      parts:
        - config: {get_resource: packages}
        - config: {get_resource: script}

  server:
    type: OS::Nova::Server
    properties:
      image: with-agents
      flavor: m1.small
      networks: [{network: private}]
      user_data_format: SOFTWARE_CONFIG
      software_config_transport: POLL_TEMP_URL
      user_data: {get_resource: first_boot}

  machine:
    type: OS::Heat::DeployedServer
    properties: {name: rack-1, software_config_transport: POLL_TEMP_URL}

  web:
    type: OS::Heat::SoftwareComponent
    properties:
      configs:
        - {actions: [CREATE, RESUME], tool: script, config: systemctl start nginx}
        - {actions: [SUSPEND, DELETE], tool: script, config: systemctl stop nginx}

  deployment:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: web}
      signal_transport: TEMP_URL_SIGNAL

  everywhere:
    type: OS::Heat::SoftwareDeploymentGroup
    properties:
      servers: {virtual: {get_resource: server}, physical: {get_resource: machine}}
      config: {get_resource: script}
      signal_transport: TEMP_URL_SIGNAL

  settings:
    type: OS::Heat::StructuredConfig
    properties:
      group: os-apply-config
      config:
        web: {port: {get_input: port}}

  server_settings:
    type: OS::Heat::StructuredDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: settings}
      input_values: {port: 8080}
      signal_transport: TEMP_URL_SIGNAL

  machine_settings:
    type: OS::Heat::StructuredDeploymentGroup
    properties:
      servers: {physical: {get_resource: machine}}
      config: {get_resource: settings}
      input_values: {port: 8081}
      signal_transport: TEMP_URL_SIGNAL
