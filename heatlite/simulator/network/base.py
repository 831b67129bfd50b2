"""What the modules of simulated Neutron share: the `API` on which they declare routes, the list of
extensions, and the base class for each kind of object.

The objects' fields are those of neutron_lib/api/definitions/ and
neutron/extensions/securitygroup.py.
"""

import dataclasses
from typing import Any

from heatlite.simulator.api import Api, Refusal, Request, Wording
from heatlite.simulator.collection import UNSET, Collection, Filters
from heatlite.simulator.state import CloudState, Document, OverQuota

_EXTENSIONS = """address-scope allowed-address-pairs binding dns-integration external-net
    extra_dhcp_opt extraroute extraroute-atomic filter-validation floating-ip-port-forwarding
    flow_classifier fwaas_v2 l2-gateway l2-gateway-connection metering net-mtu network-gateway
    pagination port-security project-id provider qos qos-bw-limit-direction qos-pps-minimum quotas
    rbac-policies router security-group segment sfc standard-attr-description standard-attr-tag
    standard-attr-timestamp subnet_allocation subnetpool-prefix-ops taas taas-vlan-filter trunk
    vpnaas"""
#: `prepare_request_body` in neutron/api/v2/base.py, and neutron_lib/api/attributes.py.
_WORDING = Wording(
    "Unrecognized attribute(s) '{name}'",
    "Failed to parse request. Required attribute '{name}' not specified",
    "Attribute '{name}' not allowed in POST",
    "Cannot update read-only attribute {name}",
)


def _error(refusal: Refusal) -> Document:
    return {"NeutronError": {"type": refusal.name, "message": refusal.message, "detail": ""}}


def _over_quota(excess: OverQuota) -> Refusal:
    return Refusal(409, f"Quota exceeded for resources: {[excess.quota]}.", "OverQuota")


API = Api(
    "network",
    "neutron",
    "network",
    "v2.0",
    {},
    _error,
    _over_quota,
    _WORDING,
    versioned_endpoint=False,
)


@dataclasses.dataclass(eq=False, kw_only=True)
class Neutron(Collection):
    """A collection of Neutron's with the standard attributes: description, tags, dates and revision."""

    api, owner = API, "project_id"
    common = {
        "fields": {"description": ""},
        "create_only": {("project_id", "tenant_id"): UNSET},
        "read_only": {"tags": [], "revision_number": 1, ("created_at", "updated_at"): UNSET},
    }
    private: bool = True
    dates: str | None = "Z"
    beside: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.quota, self.aliases = str(self.key), {"tenant_id": "project_id"}
        API.route("PUT", f"{self.one.removeprefix('/qos')}/tags")(_tag)

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        """Create one object, or a list of them. A list is created entirely or not at all."""
        if not isinstance(many := request.body.get(self.plural), list):
            return super().post(cloud, request, *parents)
        each = (dataclasses.replace(request, body={self.key: one}) for one in many)
        return {str(self.plural): [self.post(cloud, one, *parents)[str(self.key)] for one in each]}

    def given(self, request: Request, is_new: bool) -> Document:
        given = super().given(request, is_new)
        for name, value in given.items():
            is_text = self.defaults.get(name) == "" and (name, value) != ("gateway_ip", None)
            if is_text and (not isinstance(value, str) or len(value) > 255):
                reason = f"'{value}' is not a valid string of at most 255 characters"
                raise Refusal(400, f"Invalid input for {name}. Reason: {reason}.")
        return given

    def filters(self, request: Request, asked: Filters) -> Filters:
        if unknown := sorted(asked.keys() - self.table.keys()):
            raise Refusal(400, f"{unknown} is invalid attribute for filtering")
        return asked

    def update(self, cloud: CloudState, document: Document, /, **given: Any) -> None:
        super().update(cloud, document, **given, revision_number=document["revision_number"] + 1)


def bad_input(message: str) -> Refusal:
    return Refusal(400, f"Invalid input for operation: {message}.", "InvalidInput")


def bad_request(noun: str, message: str) -> Refusal:
    return Refusal(400, f"Bad {noun} request: {message}.", "BadRequest")


def _tag(cloud: CloudState, request: Request, *parts: Document) -> Document:
    parts[-1]["tags"] = sorted(set(request.body["tags"]))
    return {"tags": parts[-1]["tags"]}


@API.route("GET", "/extensions")
def _extensions(cloud: CloudState, request: Request) -> Document:
    return {"extensions": [_extension(alias) for alias in _EXTENSIONS.split()]}


@API.route("GET", "/extensions/{alias}")
def _show_extension(cloud: CloudState, request: Request, alias: str) -> Document:
    if alias not in _EXTENSIONS.split():
        raise Refusal(404, f"Extension with alias {alias} does not exist")
    return {"extension": _extension(alias)}


def _extension(alias: str) -> Document:
    return {"alias": alias, "name": alias, "description": "", "updated": "", "links": []}
