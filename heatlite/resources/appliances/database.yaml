heat_template_version: 2021-04-16

description: MariaDB, with its data on a volume that outlives the server.

parameters:
  image:
    type: string
  flavor:
    type: string
  key_name:
    type: string
  networks:
    type: json
  security_groups:
    type: json
  has_firewall:
    type: boolean
  rules:
    type: json
  size:
    type: number
  port:
    type: number
  sql:
    type: string
    hidden: true
  has_first_setup:
    type: boolean
  reports:
    type: boolean
  report_script:
    type: string

conditions:
  reports: {get_param: reports}
  is_current: {not: {get_param: has_first_setup}}
  has_firewall: {get_param: has_firewall}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    condition: has_firewall
    properties:
      rules: {get_param: rules}

  data:
    type: OS::Cinder::Volume
    properties:
      size: {get_param: size}

  handle:
    type: OS::Heat::WaitConditionHandle
    condition: reports

  ready:
    type: OS::Heat::WaitCondition
    condition: reports
    depends_on: server
    properties:
      handle: {get_resource: handle}
      timeout: 1800

  setup:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config:
        packages: [mariadb-server, {if: [reports, curl]}]
        write_files:
          - path: /etc/mysql/mariadb.conf.d/90-endpoint.cnf
            content:
              str_replace:
                params: {PORT: {get_param: port}}
                template: |
                  [mysqld]
                  bind-address = 0.0.0.0
                  port = PORT
          - path: /root/database.sql
            permissions: "0600"
            content: {get_param: sql}
          - path: /usr/local/sbin/format-if-blank
            permissions: "0755"
            content: |
              #!/bin/sh
              blkid --probe "$1"
              case $? in
                0) ;;
                2) exec mkfs.ext4 -q "$1" ;;
                *) exit 1 ;;
              esac
          - path: /usr/local/sbin/set-up-database
            permissions: "0755"
            content: |
              #!/bin/sh
              set -eu
              # A disk's serial number begins as its volume's id does.
              serial=$(printf %.20s "$1")
              until disk=$(find /dev/disk/by-id -name "*$serial*" -print -quit | grep .); do
                sleep 1
              done
              /usr/local/sbin/format-if-blank "$disk"
              systemctl stop mariadb
              echo "$disk /var/lib/mysql ext4 defaults,x-systemd.growfs 0 2" >>/etc/fstab
              systemctl daemon-reload
              systemctl start var-lib-mysql.mount
              chown -R mysql: /var/lib/mysql
              [ -d /var/lib/mysql/mysql ] || mariadb-install-db --user=mysql --skip-test-db
              systemctl start mariadb
              mariadb --binary-mode </root/database.sql
          - if:
              - reports
              - path: /usr/local/sbin/report
                permissions: "0700"
                content:
                  str_replace:
                    template: {get_param: report_script}
                    params: {SIGNAL: {get_attr: [handle, curl_cli]}}
        runcmd:
          # Debian has systemd listen on port 3306, whatever MariaDB's settings say, and start
          # MariaDB for any client, even while the volume is being mounted.
          - if: [is_current, [systemctl, mask, --now, mariadb.socket]]
          - - if: [reports, /usr/local/sbin/report]
            - /usr/local/sbin/set-up-database
            - {get_resource: data}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_param: key_name}
      networks: {get_param: networks}
      security_groups:
        list_concat:
          - {if: [has_firewall, [{get_resource: firewall}], []]}
          - {get_param: security_groups}
      block_device_mapping_v2:
        - {volume_id: {get_resource: data}, boot_index: -1, delete_on_termination: false}
      user_data: {get_resource: setup}
      user_data_format: RAW
      # This keeps the address and the volume.
      user_data_update_policy: REBUILD

outputs:
  address:
    value: {get_attr: [server, first_address]}
