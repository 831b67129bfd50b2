from tests.lives.case import ADDRESS, UUID, Life, attr, ref, resource

PRIVATE = {"network": "private"}
PORTS = {name: resource("OS::Neutron::Port", **PRIVATE) for name in ("one", "two", "three")}
GROUP = {"group": resource("OS::Neutron::SecurityGroup")}
FLOATING = dict.fromkeys(
    ("floating", "spare"), resource("OS::Neutron::FloatingIP", floating_network="public")
)
TWO_ADDRESSES = {
    "both": resource("OS::Neutron::Port", **PRIVATE, fixed_ips=[{"subnet": "private-subnet"}] * 2)
}
SERVERS = {
    name: resource("OS::Nova::Server", image="cirros", flavor="m1.nano", networks=[PRIVATE])
    for name in ("one", "two")
}
OTHER_IP = "the link is a field of the floating IP, so it is the other end that drifts"
HELD = "Neutron demands it for a port with several addresses"
ALLOCATION = {"take-out no_fixed_ips": "the port's ip_allocation stays as it was at the create"}
SPARE = attr("spare", "floating_ip_address")
UPLINK = "few clouds have the extension, so the next row checks it"
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


def change(collection, **fields):
    return lambda lab, id: getattr(lab.cloud.network, collection).update(id, fields)


def delete_a_rule(lab, id):
    network = lab.cloud.network
    (rule, *_) = network.security_group_rules.matching(security_group_id=id, direction="ingress")
    network.security_group_rules.delete(rule["id"])


def dissociate(lab, id):
    floating_id = lab.resources("ground")["floating"].physical_id
    lab.cloud.network.floating_ips.update(floating_id, {"port_id": None})


def held(index):
    return attr("both", "fixed_ips", index, "ip_address")


def sub_port(name, vlan):
    return {"port": ref(name), "segmentation_type": "vlan", "segmentation_id": vlan}


LIVES = {
    "port": Life(
        "OS::Neutron::Port",
        {"network": ref("net"), "name": "first", "fixed_ips": [{"ip_address": "10.61.0.9"}]},
        ground={
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.61.0.0/24"),
            **GROUP,
        },
        update={"security_groups": [ref("group")], "fixed_ips": [{"ip_address": "10.61.0.8"}]},
        replace={"mac_address": "fa:16:3e:00:61:01"},
        drift=change("ports", security_groups=[], fixed_ips=[]),
        attributes={"name": "first", "status": "DOWN"},
        vary={
            "tags": ["b"],
            "fixed_ips": [{"subnet": ref("subnet"), "ip_address": "10.61.0.7"}],
            "security_groups": [ref("group")],
            "allowed_address_pairs": [{"ip_address": "10.61.0.128/28"}],
            "port_security_enabled": False,
            "binding:vnic_type": "direct",
            "device_id": "two",
            "device_owner": "two",
            "value_specs": {"description": "mine", "port_security_enabled": False},
        },
        alongside={
            "fixed_ips": {"fixed_ips": [{"ip_address": "10.61.0.6"}]},
            "no_fixed_ips": {"fixed_ips": None},
            "device_id": {"device_id": "one"},
            "device_owner": {"device_owner": "one"},
            "value_specs": {"value_specs": {"description": "other"}},
        },
        excused={
            **ALLOCATION,
            "drift propagate_uplink_status": UPLINK,
            "take-out propagate_uplink_status": UPLINK,
            "take-out fixed_ips": "a new port gets any free address, so the one that it has stays",
            "drift replacement_policy": "it is not kept in the cloud",
            "take-out replacement_policy": "it is not kept in the cloud",
        },
    ),
    "seeded_port": Life(
        "OS::Neutron::Port",
        {**PRIVATE, "propagate_uplink_status": True},
        vary={"port_security_enabled": False, "qos_policy": "slow", "dns_name": "two"},
        alongside={"dns_name": {"dns_name": "one"}},
        excused=ALLOCATION,
        provided={"QoS policy": "slow"},
        simulator_only="no type makes QoS policies, and a cloud may have no DNS domain",
        attributes={"device_owner": "", "propagate_uplink_status": True},
    ),
    "security_group": Life(
        "OS::Neutron::SecurityGroup",
        {"description": "web", "rules": [SSH, {"remote_mode": "remote_group_id"}]},
        update={"rules": [SSH, {"direction": "egress", "protocol": "udp"}]},
        drift=delete_a_rule,
        vary={"rules": [{**SSH, "remote_group_id": "default"}], "stateful": False},
        shown={"description": "web"},
    ),
    "ec2_security_group": Life(
        "AWS::EC2::SecurityGroup",
        {"GroupDescription": "web"},
        update={"SecurityGroupIngress": [{"IpProtocol": "icmp", "FromPort": -1, "ToPort": -1}]},
        replace={"GroupDescription": "other"},
        drift=delete_a_rule,
        vary={
            "SecurityGroupIngress": [{"IpProtocol": "tcp", "SourceSecurityGroupName": "default"}],
            "SecurityGroupEgress": [{"IpProtocol": "udp", "SourceSecurityGroupId": "default"}],
        },
        shown={"description": "web"},
    ),
    "security_group_rule": Life(
        "OS::Neutron::SecurityGroupRule",
        {"security_group": ref("group"), **SSH},
        ground=GROUP,
        replace={"description": "The same rule, which the group cannot hold twice."},
        drift=lambda lab, id: lab.cloud.network.security_group_rules.delete(id),
        vary={"remote_group": "default"},
        shown={"protocol": "tcp", "port_range_min": 22},
    ),
    "floating_ip": Life(
        "OS::Neutron::FloatingIP",
        {"floating_network": "public", "port_id": ref("one")},
        ground={**PORTS, **TWO_ADDRESSES},
        update={"port_id": ref("two")},
        vary={
            "port_id": ref("two"),
            "floating_subnet": "public-subnet",
            "fixed_ip_address": held(1),
        },
        alongside={"fixed_ip_address": {"port_id": ref("both"), "fixed_ip_address": held(0)}},
        excused={"take-out fixed_ip_address": HELD},
        replace={"value_specs": {"description": "web"}},
        drift=change("floating_ips", port_id=None),
        attributes={"floating_ip_address": ADDRESS, "port_id": UUID},
    ),
    "nova_floating_ip": Life(
        "OS::Nova::FloatingIP",
        {},
        replace={"pool": "public"},
        vary={"pool": "public"},
        drift=lambda lab, id: lab.cloud.network.floating_ips.delete(id),
        attributes={"ip": ADDRESS, "pool": UUID},
    ),
    "eip": Life(
        "AWS::EC2::EIP",
        {"InstanceId": ref("one")},
        ground=SERVERS,
        update={"InstanceId": ref("two")},
        vary={"InstanceId": ref("two")},
        replace={"Domain": "vpc"},
        drift=change("floating_ips", port_id=None),
        attributes={"AllocationId": UUID},
    ),
    "association": Life(
        "OS::Neutron::FloatingIPAssociation",
        {"floatingip_id": ref("floating"), "port_id": ref("one")},
        ground={**PORTS, **FLOATING, **TWO_ADDRESSES},
        vary={"floatingip_id": SPARE, "port_id": ref("two"), "fixed_ip_address": held(1)},
        alongside={"fixed_ip_address": {"port_id": ref("both"), "fixed_ip_address": held(0)}},
        excused={"take-out fixed_ip_address": HELD, "drift floatingip_id": OTHER_IP},
        update={"port_id": ref("two")},
        drift=dissociate,
    ),
    "nova_association": Life(
        "OS::Nova::FloatingIPAssociation",
        {"floating_ip": ref("floating"), "server_id": ref("one")},
        ground={**SERVERS, **FLOATING},
        update={"server_id": ref("two")},
        vary={"floating_ip": SPARE, "server_id": ref("two")},
        excused={"drift floating_ip": OTHER_IP},
        drift=dissociate,
    ),
    "eip_association": Life(
        "AWS::EC2::EIPAssociation",
        {"EIP": attr("floating", "floating_ip_address"), "InstanceId": ref("one")},
        ground={**PORTS, "one": SERVERS["one"], "other": SERVERS["two"], **FLOATING},
        update={"InstanceId": None, "NetworkInterfaceId": ref("two")},
        drift=dissociate,
        vary={
            "EIP": SPARE,
            "AllocationId": SPARE,
            "InstanceId": ref("other"),
            "NetworkInterfaceId": ref("three"),
        },
        alongside={
            "AllocationId": {"EIP": None, "AllocationId": ref("floating")},
            "NetworkInterfaceId": {"InstanceId": None, "NetworkInterfaceId": ref("two")},
        },
        excused={
            f"take-out {name}": "an association needs both of its ends"
            for name in ("EIP", "AllocationId", "InstanceId", "NetworkInterfaceId")
        }
        | dict.fromkeys(("drift EIP", "drift AllocationId"), OTHER_IP),
    ),
    "trunk": Life(
        "OS::Neutron::Trunk",
        {"port": ref("one"), "sub_ports": [sub_port("two", 5)]},
        ground=PORTS,
        update={"sub_ports": [sub_port("three", 5), sub_port("two", 6)], "admin_state_up": False},
        drift=change("trunks", admin_state_up=True),
        vary={"sub_ports": [sub_port("three", 7)], "admin_state_up": False},
        attributes={"port_id": UUID},
    ),
}
