"""What the modules of simulated Octavia share: the `API` on which they declare routes, and the base
class for each kind of object.

The objects' fields are those of the POST, PUT and Response classes in octavia/api/v2/types/.
"""

from dataclasses import dataclass

from heatlite.simulator.api import WSME, Api, Refusal, Request
from heatlite.simulator.collection import COLLECTIONS, UNSET, Collection, children, purge
from heatlite.simulator.state import CloudState, Document, OverQuota, step


def _error(refusal: Refusal) -> Document:
    code = "Client" if refusal.status < 500 else "Server"
    return {"faultcode": code, "faultstring": refusal.message, "debuginfo": None}


def _over_quota(excess: OverQuota) -> Refusal:
    return Refusal(403, f"Quota has been met for resources: {excess.quota}")


API = Api(
    "load-balancer",
    "octavia",
    "load-balancer",
    "v2",
    {},
    _error,
    _over_quota,
    WSME,
    versioned_endpoint=False,
    discovery=(200, "v2.27"),
)


@dataclass(eq=False, kw_only=True)
class Octavia(Collection):
    """A collection of a load balancer's parts, or of load balancers.

    A change to any part makes the whole balancer immutable until the change ends.
    """

    api, owner = API, "project_id"
    common = {
        "fields": {"admin_state_up": True, "tags": []},
        "create_only": {("project_id", "tenant_id"): UNSET},
        "read_only": {
            "provisioning_status": "ACTIVE",
            "operating_status": "ONLINE",
            ("created_at", "updated_at"): UNSET,
        },
    }
    missing: str = "%s {} not found."
    private: bool = True
    dates: str | None = ""

    def __post_init__(self) -> None:
        self.path = "/lbaas" + (self.path or f"/{self.kind}")
        super().__post_init__()
        self.quota, self.aliases = str(self.key), {"tenant_id": "project_id"}

    def given(self, request: Request, is_new: bool) -> Document:
        """Return the request's fields, with each null replaced by the field's default."""
        given = super().given(request, is_new)
        reset = {name: value for name, value in self.defaults.items() if name in given}
        return reset | {name: value for name, value in given.items() if value is not None}

    def destroy(self, cloud: CloudState, request: Request, *parts: Document) -> None:
        if self.kind == "loadbalancers" and (request.parameter("cascade") or "").lower() == "true":
            return self.begin(cloud, parts[-1], "delete")
        super().destroy(cloud, request, *parts)

    def check(self, cloud: CloudState, document: Document, before: Document) -> None:
        if not before:
            named = [cloud[kind, document[k]] for k, kind in self.parents.items() if k in document]
            if self.parents and not named:
                raise invalid(f"Must provide at least one of: {', '.join(self.parents)}")
            document["_balancer"] = named[0]["_balancer"] if named else document["id"]
        super().check(cloud, document, before)

    def begin(self, cloud: CloudState, document: Document, name: str) -> None:
        balancer = cloud["loadbalancers", document["_balancer"]]
        status, is_balancer = balancer["provisioning_status"], document is balancer
        if is_balancer and status != "ACTIVE" and (name, status) != ("delete", "ERROR"):
            raise Refusal(409, f"Invalid state {status} of loadbalancer resource {balancer['id']}")
        guards = [cloud.get(kind, document.get("_parent", "")) for kind in ("pools", "l7policies")]
        for guard in () if is_balancer else filter(None, [*guards, balancer]):
            if guard["provisioning_status"] != "ACTIVE":
                subject = f"{COLLECTIONS[guard['_kind']].noun} {guard['id']}"
                raise Refusal(409, f"{subject} is immutable and cannot be updated.")
        balancer["provisioning_status"] = "PENDING_UPDATE"
        document["provisioning_status"] = f"PENDING_{name.upper()}"
        seconds = cloud.timings.boot if is_balancer and name == "create" else cloud.timings.action
        fails = cloud.failure(self.kind, name) is not None
        cloud.later(seconds, end_balancer_change, document, fails=fails)


@step
def end_balancer_change(cloud: CloudState, document: Document, fails: bool) -> None:
    """Finish a pending change to a balancer or a part of one, and make the balancer mutable again."""
    is_leaving = document["provisioning_status"] == "PENDING_DELETE"
    cloud["loadbalancers", document["_balancer"]]["provisioning_status"] = "ACTIVE"
    if is_leaving and not fails:
        purge(cloud, document)
    else:
        document["provisioning_status"] = "ERROR" if fails else "ACTIVE"


def ids_on(cloud: CloudState, parent: Document, kind: str) -> list[Document]:
    return [{"id": child["id"]} for child in children(cloud, parent, kind)]


def invalid(why: str) -> Refusal:
    return Refusal(400, f"Validation failure: {why}")
