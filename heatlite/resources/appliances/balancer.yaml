heat_template_version: 2021-04-16

description: HAProxy, which follows the configuration in its server's metadata.

parameters:
  image:
    type: string
  flavor:
    type: string
  key_name:
    type: string
  zone:
    type: string
  networks:
    type: json
  security_groups:
    type: json
  has_firewall:
    type: boolean
  rules:
    type: json
  configuration:
    type: json
  reports:
    type: boolean
  report_script:
    type: string

conditions:
  reports: {get_param: reports}
  has_firewall: {get_param: has_firewall}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    condition: has_firewall
    properties:
      rules: {get_param: rules}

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
        packages: [haproxy, {if: [reports, curl]}]
        write_files:
          - path: /usr/local/sbin/follow-metadata
            permissions: "0755"
            content: |
              #!/usr/bin/python3
              """follow-metadata URL FILE COMMAND...: put a new configuration to work."""
              import base64, json, pathlib, subprocess, sys, urllib.request, zlib

              url, file, *reload = sys.argv[1:]
              direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
              meta = json.load(direct.open(url, timeout=30))["meta"]
              parts = [meta[key] for key in sorted(meta) if key.startswith("haproxy-")]
              wanted = zlib.decompress(base64.b64decode("".join(parts)))
              new, loaded = pathlib.Path(file + ".new"), pathlib.Path(file + ".loaded")
              if not loaded.exists() or loaded.read_bytes() != wanted:
                  new.write_bytes(wanted)
                  subprocess.run(["haproxy", "-c", "-f", new], check=True)
                  new.replace(file)
                  subprocess.run(reload, check=True)
                  loaded.write_bytes(wanted)
          - path: /etc/systemd/system/follow-metadata.service
            content: |
              [Unit]
              Description=Keep HAProxy's configuration as in the server's metadata

              [Service]
              Environment=METADATA_URL=http://169.254.169.254/openstack/latest/meta_data.json
              ExecStart=/bin/sh -c 'while true; do /usr/local/sbin/follow-metadata \
                ${METADATA_URL} /etc/haproxy/haproxy.cfg \
                systemctl reload-or-restart haproxy; sleep 5; done'

              [Install]
              WantedBy=multi-user.target
          - path: /usr/local/sbin/await-listeners
            permissions: "0755"
            content: |
              #!/bin/bash
              command -v haproxy || exit
              loaded=/etc/haproxy/haproxy.cfg.loaded
              until [ -s $loaded ]; do sleep 1; done
              for port in $(sed -n 's/^  bind ://p' $loaded); do
                until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do sleep 1; done
              done
          - if:
              - reports
              - path: /usr/local/sbin/report
                permissions: "0700"
                content:
                  str_replace:
                    template: {get_param: report_script}
                    params: {SIGNAL: {get_attr: [handle, curl_cli]}}
        runcmd:
          - [systemctl, enable, --now, --no-block, follow-metadata]
          - if: [reports, [/usr/local/sbin/report, timeout, "600", /usr/local/sbin/await-listeners]]

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_param: key_name}
      availability_zone: {get_param: zone}
      networks: {get_param: networks}
      security_groups:
        list_concat:
          - {if: [has_firewall, [{get_resource: firewall}], []]}
          - {get_param: security_groups}
      metadata: {get_param: configuration}
      user_data: {get_resource: setup}
      user_data_format: RAW
      # A change of members must never cost the server, even if this file has changed since.
      user_data_update_policy: IGNORE

outputs:
  address:
    value: {get_attr: [server, first_address]}
  security_group:
    value: {if: [has_firewall, {get_resource: firewall}, {get_param: [security_groups, 0]}]}
