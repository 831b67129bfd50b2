# Corpus templates for beside_heat.py, with values that suit a cloud seeded like the simulator.
# Other parameters get made-up values. `random` matches text that a RandomString has made.
key_pair: compared
images: [Ubuntu Jammy 22.04 (2022-08-11)]
parameters:
  '(^|_)image(_name)?$': cirros
  '(^|_)flavor(_name)?$': m1.tiny
  '^(key|key_name|KeyName)$': compared
  '^public_net(work)?$': public
  '^(fixed_network|public_net_id|onap_private_net_id)$': private
  '^(fixed_subnet|onap_private_subnet_id)$': private-subnet
  '^sec_group$': default
  '^app_port$': 8080
  '^number_upstreams$': 2
  '^volume_size': 1
  '^ip_fwd$': 10.0.0.1
  '^pub_key$': '{public_key}'
templates:
  BBVA-heat-templates/hadoop/slave.yaml: {}
  NeCTAR-RC-heat-templates/server_with_new_network.yaml: {}
  NeCTAR-RC-heat-templates/security_group.yaml: {}
  miguelgrinberg-heat-tutorial/heat_2c.yaml:
    random: '\b[0-9A-Za-z]{32}\b'
  onap-demo/heat/vFW/base_vfw.yaml:
    environment: onap-demo/heat/vFW/base_vfw.env
    random: '(?<=_compared_)\w{4}\b'
  openstack-heat-templates/hot/neutron/instance_trunk_port.yaml: {}
  openstack-heat-templates/hot/servers_in_new_neutron_net.yaml: {}
  openstack-heat-templates/hot/swift.yaml: {}
  syseleven-heat-examples/lbaas-octavia-http/lbstack.yaml: {}
  syseleven-heat-examples/single-server-with-multiple-volumes/example.yaml: {}
