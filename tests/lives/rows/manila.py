from heatlite.resources.manila.api import Shares, ShareTypes
from tests.lives.case import Life, ref, resource

OFFICE = {"access_type": "ip", "access_to": "192.0.2.0/24"}
GUEST = {"access_type": "ip", "access_to": "198.51.100.1", "access_level": "ro"}
SERVICES = {
    kind: resource("OS::Manila::SecurityService", type=kind) for kind in ("ldap", "kerberos")
}


def _add_spec(lab, id):
    types = lab.cloud.collection(ShareTypes)
    types.update(id, {"extra_specs": types.show(id)["extra_specs"] | {"d": "3"}})


LIVES = {
    "share": Life(
        "OS::Manila::Share",
        {"share_protocol": "NFS", "size": 1, "access_rules": [OFFICE], "metadata": {"a": 1}},
        update={"size": 2, "access_rules": [OFFICE | {"access_level": "ro"}], "metadata": {"b": 2}},
        drift=lambda lab, id: lab.cloud.collection(Shares).send_action(id, "allow_access", **GUEST),
        attributes={"status": "available"},
        vary={"metadata": {"k": "v"}, "access_rules": [GUEST]},
        # They may follow the update, and a share cannot shrink.
        alongside={
            name: {"size": 2}
            for name in ("name", "description", "is_public", "metadata", "access_rules")
        },
        excused={
            "drift size": "a share that has grown is not shrunk, so the drift has an obstacle",
            "spelling snapshot": "no type makes a snapshot; test_shares.py has this",
        },
        admin=True,
    ),
    "served_share": Life(
        "OS::Manila::Share",
        {
            "share_protocol": "CIFS",
            "size": 1,
            "share_type": ref("kind"),
            "share_network": ref("network"),
        },
        ground={
            "kind": resource(
                "OS::Manila::ShareType", name="heatlite-served", driver_handles_share_servers=True
            ),
            "network": resource("OS::Manila::ShareNetwork", neutron_subnet="private-subnet"),
        },
        vary={"share_type": ref("kind"), "share_network": ref("network")},
        admin=True,
        crashes=False,
        attributes={"status": "available"},
    ),
    "share_network": Life(
        "OS::Manila::ShareNetwork",
        {"neutron_subnet": "private-subnet", "security_services": [ref("ldap")]},
        ground=SERVICES
        | {
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        },
        update={"neutron_subnet": ref("subnet"), "security_services": [ref("kerberos")]},
        vary={
            "neutron_subnet": ref("subnet"),
            "neutron_network": "private",
            "security_services": [ref("kerberos")],
        },
        excused={"drift neutron_network": "it is that of the subnet, and changes only with it"},
        crashes=False,
        attributes={"network_type": None, "segmentation_id": None},
    ),
    "security_service": Life(
        "OS::Manila::SecurityService",
        {"type": "ldap", "server": "ldap.invalid", "password": "the first"},
        update={"server": None, "password": "the second"},
        replace={"type": "kerberos"},
        vary={
            "server": "other.invalid",
            "dns_ip": "192.0.2.53",
            "domain": "example.org",
            "user": "manila",
            "password": "the third",
        },
        crashes=False,
        shown={"server": "ldap.invalid", "type": "ldap"},
    ),
    "share_type": Life(
        "OS::Manila::ShareType",
        {
            "name": "heatlite-life",
            "driver_handles_share_servers": False,
            "is_public": False,
            "extra_specs": {"a": 1},
        },
        update={"extra_specs": {"b:c": "2"}},
        replace={"name": "heatlite-life-two", "snapshot_support": False},
        drift=_add_spec,
        vary={"extra_specs": {"a": 2, "b": True}},
        admin=True,
        crashes=False,
        shown={"name": "heatlite-life"},
    ),
}
