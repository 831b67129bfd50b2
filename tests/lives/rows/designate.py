import uuid

from heatlite.resources.designate.api import Zones
from tests.lives.case import Life, Like, ref, resource

#: A zone's name is unique in the whole cloud.
DOMAIN = f"heatlite-{uuid.uuid4().hex[:8]}.test."
EMAIL = "dns@example.org"
BY_TYPE = "a zone needs it or refuses it, by its type"

LIVES = {
    "zone": Life(
        "OS::Designate::Zone",
        {"name": f"one.{DOMAIN}", "email": EMAIL, "description": "first"},
        update={"ttl": 60, "description": None},
        replace={"name": f"two.{DOMAIN}"},
        drift=lambda lab, id: lab.cloud.collection(Zones).update(id, {"ttl": 5}),
        vary={"email": "other@example.org", "ttl": 120},
        excused={"take-out email": BY_TYPE},
        crashes=False,
        attributes={"serial": Like(r"[1-9]\d*")},
    ),
    "secondary_zone": Life(
        "OS::Designate::Zone",
        {"name": f"copy.{DOMAIN}", "type": "SECONDARY", "masters": ["192.0.2.1:53"]},
        update={"masters": ["192.0.2.2:5353"]},
        vary={"primaries": ["192.0.2.3"]},
        alongside={"primaries": {"masters": None, "primaries": ["192.0.2.1"]}},
        excused={"take-out primaries": BY_TYPE},
        simulator_only="it needs a name server to copy from",
        crashes=False,
        attributes={"serial": 1},
    ),
    "record_set": Life(
        "OS::Designate::RecordSet",
        {"zone": ref("zone"), "name": "www", "type": "A", "records": ["192.0.2.2", "192.0.2.1"]},
        ground={"zone": resource("OS::Designate::Zone", name=DOMAIN, email=EMAIL)},
        update={"records": ["192.0.2.3"], "ttl": 60},
        replace={"type": "CNAME", "records": ["example.org."]},
        vary={"records": ["192.0.2.4"], "ttl": 120},
        shown={"type": "A"},
    ),
}
