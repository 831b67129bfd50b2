"""Simulated Manila: shares, which hold no data, and their access rules, networks and types.

Its fields are those of microversion 2.45. Each instance of a collection class below declares one
kind of object, with its fields and REST routes.
"""

from typing import Any

from heatlite.simulator.api import Api, Refusal, Reply, Request, checked, declare_metadata
from heatlite.simulator.collection import REQUIRED, Collection, Filters, Unique, Work, children
from heatlite.simulator.state import CloudState, Document, change, public

API = Api(
    "shared-file-system",
    "manila",
    "share",
    "v2",
    discovery=(300, "v2.0"),
    lowest_microversion="2.0",
    catalogued_as="sharev2",
    endpoint_suffix="/{project}",
)
_SERVERS = "driver_handles_share_servers"


class _Manila(Collection):
    """A collection of Manila's whose objects belong to a project."""

    api, owner = API, "project_id"


def _is_served(cloud: CloudState, network: Document) -> bool:
    """Whether a share network has a share server, which it does as long as it has a share."""
    return bool(cloud.where("shares", "share_network_id", network["id"]))


def _only_labels_change(document: Document, before: Document) -> None:
    if any(document[key] != before[key] for key in public(before).keys() - {"name", "description"}):
        raise Refusal(403, "Only 'name' and 'description' fields are available for update.")


def _networks_with(cloud: CloudState, service: Document) -> list[Document]:
    return [one for one in cloud.scan("share_networks") if service["id"] in one["_services"]]


def _validate_service(cloud: CloudState, service: Document, before: Document) -> None:
    if before and any(_is_served(cloud, one) for one in _networks_with(cloud, service)):
        _only_labels_change(service, before)


def _before_delete_service(cloud: CloudState, service: Document) -> None:
    if _networks_with(cloud, service):
        raise Refusal(403, "Cannot delete security service. It is assigned to share network(s)")


def _validate_network(cloud: CloudState, network: Document, before: Document) -> None:
    network.setdefault("_services", [])
    if before and _is_served(cloud, network):
        _only_labels_change(network, before)
    if bool(network["neutron_net_id"]) != bool(network["neutron_subnet_id"]):
        raise Refusal(400, "You need to specify both 'neutron_net_id' and 'neutron_subnet_id'.")


def _before_delete_network(cloud: CloudState, network: Document) -> None:
    if _is_served(cloud, network):
        raise Refusal(409, f"Can not delete share network {network['id']}, it has share(s).")


def _validate_share(cloud: CloudState, share: Document, before: Document) -> None:
    if not before and share["share_type"]:
        kind = API.need(cloud, "share_types", share["share_type"])
        is_served = kind["extra_specs"][_SERVERS].lower() == "true"
        if is_served != bool(share["share_network_id"]) and not kind.get("_invented"):
            raise Refusal(400, f"A share network goes with {_SERVERS}, which needs one.")


def _before_delete_share(cloud: CloudState, share: Document) -> None:
    if share["status"] not in ("available", "error", "inactive"):
        raise Refusal(403, "Invalid share: Share status must be one of available, error, inactive.")


def _before_delete_type(cloud: CloudState, kind: Document) -> None:
    if cloud.where("shares", "share_type", kind["id"]):
        raise Refusal(400, "Target share type is still in use.")


class _Shares(_Manila):
    """Shares, whose name and description an update gives with the prefix `display_`."""

    def given(self, request: Request, is_new: bool) -> Document:
        given = super().given(request, is_new)
        return {name.removeprefix("display_"): value for name, value in given.items()}

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        return {"status": status, "_message": reason}


class _Services(_Manila):
    """Security services, which can be listed by share network."""

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Any:
        page = super().index(cloud, request)
        if network_id := request.parameter("share_network_id"):
            ids = API.need(cloud, "share_networks", network_id)["_services"]
            page[self.kind] = [one for one in page[self.kind] if one["id"] in ids]
        return page


class _Types(Collection):
    """Share types. A list shows only the public ones, unless it asks for all."""

    api = API

    def filters(self, request: Request, asked: Filters) -> Filters:
        is_all = asked.get("is_public") == ["all"]
        return {} if is_all else {"share_type_access:is_public": ["true"]}


_USUAL: dict[str, Any] = {"created": 200, "deleted": 202, "is_paged": False}
_OWNED: dict[str, Any] = {
    "private": True,
    "summary_fields": "id name",
    "dates": ".000000",
    **_USUAL,
}
# The views in manila/api/views.
_SHARES = _Shares(
    "shares",
    "Share",
    fields={"is_public": False},
    create_only={
        ("share_proto", "size"): REQUIRED,
        ("name", "description", "share_type", "share_network_id", "snapshot_id"): None,
        "metadata": {},
    },
    update_only={("display_name", "display_description"): None},
    read_only={("project_id", "host", "share_server_id"): None, "availability_zone": "nova"}
    | {"status": "available"},
    hidden_fields="display_name display_description",
    refers={"share_network_id": "share_networks", "snapshot_id": "share_snapshots"},
    work={
        "create": Work(busy="creating", done="available", failed="error", timing="volume"),
        "extend": Work(
            busy="extending", done="available", failed="extending_error", timing="action"
        ),
        "delete": Work(busy="deleting", done="", failed="error_deleting", timing="delete"),
    },
    validate=_validate_share,
    before_delete=_before_delete_share,
    **_OWNED,
)
declare_metadata(API, "/shares/{shares}", 200)
_RULES = _Manila(
    "share_access_rules",
    "Access rule",
    path="/share-access-rules",
    key="access",
    plural="access_list",
    routes="index show",
    is_paged=False,
    read_only={("share_id", "access_type", "access_to", "access_level", "state"): None},
    parents={"share_id": "shares"},
    status_key="state",
    work={
        "create": Work(busy="queued_to_apply", done="active", failed="error", timing="action"),
        "delete": Work(busy="queued_to_deny", done="", failed="error", timing="action"),
    },
)
_Manila(
    "share_snapshots",
    "Snapshot",
    path="/snapshots",
    key="snapshot",
    plural="snapshots",
    routes="index show",
    read_only={"name": None, "status": "available"},
    **_OWNED,
)
_Manila(
    "share_networks",
    "Share network",
    path="/share-networks",
    fields={("name", "description", "neutron_net_id", "neutron_subnet_id"): None},
    read_only={("project_id", "cidr", "ip_version", "network_type", "segmentation_id"): None},
    validate=_validate_network,
    before_delete=_before_delete_network,
    **_OWNED,
)
_Services(
    "security_services",
    "Security service",
    path="/security-services",
    fields={("name", "description", "server", "dns_ip", "domain", "user", "password"): None},
    create_only={"type": REQUIRED},
    read_only={"project_id": None, "status": "new"},
    validate=_validate_service,
    before_delete=_before_delete_service,
    **_OWNED,
)
_Types(
    "share_types",
    "Share type",
    path="/types",
    routes="index post show destroy",
    create_only={("name", "extra_specs"): REQUIRED, "share_type_access:is_public": True},
    unique=Unique("name", "Share Type {name} already exists."),
    before_delete=_before_delete_type,
    **_USUAL,
)


@API.route("POST", "/shares/{shares}/action", 202)
def _act_on_share(cloud: CloudState, request: Request, share: Document) -> Reply | None:
    [action] = request.body
    if share["status"] != "available":
        raise Refusal(400, f"Invalid share: its status is {share['status']}.")
    if action == "extend":
        size = checked(request, action, "new_size")["new_size"]
        if size <= share["size"]:
            raise Refusal(400, "New size for extend must be greater than current size.")
        _SHARES.begin(cloud, share, action)
        cloud.later(cloud.timings.action, change, share, size=size)
        return None
    if action == "deny_access":
        rule_id = checked(request, action, "access_id")["access_id"]
        _RULES.delete(cloud, API.need(cloud, _RULES.kind, rule_id))
        return None
    given = checked(request, "allow_access", "access_type access_to", "access_level")
    for other in children(cloud, share, _RULES.kind):
        if all(other[key] == given[key] for key in ("access_type", "access_to")):
            raise Refusal(400, "Share access {access_type}:{access_to} exists.".format_map(given))
    rule = _RULES.create(cloud, **{"share_id": share["id"], "access_level": "rw", **given})
    _RULES.begin(cloud, rule, "create")
    return Reply(200, _RULES.show(cloud, request, rule))


@API.route("GET", "/shares/{shares}/export_locations")
def _locations(cloud: CloudState, request: Request, share: Document) -> Document:
    return {"export_locations": [{"path": f"192.0.2.1:/shares/{share['id']}"}]}


@API.route("GET", "/messages")
def _messages(cloud: CloudState, request: Request) -> Document:
    share = cloud.get("shares", request.parameter("resource_id") or "") or {}
    return {"messages": [{"user_message": share["_message"]}] if "_message" in share else []}


@API.route("POST", "/share-networks/{share_networks}/action")
def _act_on_network(cloud: CloudState, request: Request, network: Document) -> None:
    [action] = request.body
    service_id = checked(request, action, "security_service_id")["security_service_id"]
    service = API.need(cloud, "security_services", service_id)
    if _is_served(cloud, network):
        raise Refusal(403, "Cannot change security services. Share network is used.")
    if action == "remove_security_service":
        network["_services"].remove(service_id)
    elif any(
        cloud["security_services", x]["type"] == service["type"] for x in network["_services"]
    ):
        raise Refusal(409, f"A security service of type {service['type']} is already associated.")
    else:
        network["_services"].append(service_id)


@API.route("POST", "/types/{share_types}/extra_specs")
def _set_specs(cloud: CloudState, request: Request, kind: Document) -> Document:
    kind["extra_specs"] |= checked(request, None, "extra_specs")["extra_specs"]
    return dict(request.body)


@API.route("DELETE", "/types/{share_types}/extra_specs/{key}", 202)
def _unset_spec(cloud: CloudState, request: Request, kind: Document, key: str) -> None:
    if key == _SERVERS:
        raise Refusal(403, f"Extra spec '{key}' can't be deleted.")
    if kind["extra_specs"].pop(key, None) is None:
        raise Refusal(404, f"Share Type {kind['id']} has no extra specs with key {key}.")
