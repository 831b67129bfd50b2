from tests.lives.case import Life, ref, resource

PORTS = dict.fromkeys(("one", "two"), resource("OS::Neutron::Port", network="private"))
NAMED = {"name": "heatlite-tap"}

LIVES = {
    "service": Life(
        "OS::Neutron::TaaS::TapService",
        {"port": ref("one"), **NAMED},
        ground=PORTS,
        update={"description": "second"},
        replace={"port": ref("two")},
        crashes=False,
        shown={"name": "heatlite-tap"},
    ),
    "flow": Life(
        "OS::Neutron::TaaS::TapFlow",
        {"port": ref("two"), "tap_service": ref("service"), **NAMED},
        ground=PORTS | {"service": resource("OS::Neutron::TaaS::TapService", port=ref("one"))},
        update={"description": "second"},
        replace={"direction": "IN", "vlan_filter": "9,18-27"},
        crashes=False,
        shown={"name": "heatlite-tap"},
    ),
}
