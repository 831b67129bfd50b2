"""Simulated Nova's flavors, with extra specs and project access: nova/api/openstack/compute/flavor*.py.

The `_Flavors(...)` call below declares the object's fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request, checked, metadata, since, truth
from heatlite.simulator.collection import REQUIRED, UNSET, Filters, Unique
from heatlite.simulator.compute.base import API, Nova
from heatlite.simulator.state import CloudState, Document

_IS_PUBLIC = "os-flavor-access:is_public"


class _Flavors(Nova):
    """Nova's flavors, whose list ignores filters other than `is_public`."""

    def filters(self, request: Request, asked: Filters) -> Filters:
        return {}

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        """List the flavors. The private flavors of other projects are shown only on request."""
        page = super().index(cloud, request)
        if (request.parameter("is_public") or "").lower() != "none":
            stored = ((one, cloud["flavors", one["id"]]) for one in page["flavors"])
            page["flavors"] = [
                shown
                for shown, one in stored
                if one.get(_IS_PUBLIC, True) or cloud.project_id in one.get("_projects", ())
            ]
        return dict(page)


def _make(cloud: CloudState, request: Request, given: Document) -> Document:
    checked(request, "flavor", "ram vcpus disk", None)
    return FLAVORS.create(cloud, **given | {_IS_PUBLIC: truth(given.get(_IS_PUBLIC, True))})


FLAVORS = _Flavors(
    "flavors",
    "Flavor",
    routes="index post show destroy",
    deleted=202,
    create_only={
        "id": UNSET,
        "name": REQUIRED,
        "description": None,
        ("vcpus", "disk"): 1,
        "ram": 512,
        ("swap", "OS-FLV-EXT-DATA:ephemeral"): 0,
        _IS_PUBLIC: True,
        "rxtx_factor": 1.0,
    },
    read_only={"OS-FLV-DISABLED:disabled": False, "extra_specs": {}, "links": UNSET},
    summary_fields="id name links",
    versions={"description": since(55), "extra_specs": since(61)},
    unique=Unique("name", "Flavor with name {name} already exists."),
    make=_make,
    extra_fields=lambda cloud, request, flavor: {
        "links": API.links(request, "flavors", flavor["id"])
    },
)


@API.route("GET POST", "/flavors/{flavors}/os-extra_specs")
def _extra_specs(cloud: CloudState, request: Request, flavor: Document) -> Document:
    if request.method == "GET":
        return {"extra_specs": flavor["extra_specs"]}
    flavor["extra_specs"] |= metadata(checked(request, None, "extra_specs")["extra_specs"])
    return dict(request.body)


@API.route("DELETE", "/flavors/{flavors}/os-extra_specs/{key}")
def _unset_spec(cloud: CloudState, request: Request, flavor: Document, key: str) -> None:
    if flavor["extra_specs"].pop(key, None) is None:
        raise Refusal(404, f"Flavor {flavor['id']} has no extra specs with key {key}.")


@API.route("GET", "/flavors/{flavors}/os-flavor-access")
def _access(cloud: CloudState, request: Request, flavor: Document) -> Document:
    if flavor.get(_IS_PUBLIC, True):
        raise Refusal(404, "Access list not available for public flavors.")
    own, projects = {"flavor_id": flavor["id"]}, flavor.get("_projects", ())
    return {"flavor_access": [{**own, "tenant_id": project} for project in projects]}


@API.route("POST", "/flavors/{flavors}/action")
def _change_access(cloud: CloudState, request: Request, flavor: Document) -> Document:
    [action] = request.body
    project = checked(request, action, "tenant")["tenant"]
    projects = flavor.setdefault("_projects", [])
    adds = {"addTenantAccess": True, "removeTenantAccess": False}[action]
    if adds and flavor.get(_IS_PUBLIC, True):
        raise Refusal(409, "Can not add access to a public flavor.")
    if adds == (project in projects):
        status, fact = (409, "already exists") if adds else (404, "not found")
        raise Refusal(status, f"Flavor access for {project} {fact}.")
    (projects.append if adds else projects.remove)(project)
    return _access(cloud, request, flavor)
