"""What simulated Octavia's operator offers: providers, flavors, availability zones, and profiles.

Each `_Profile(...)` or `_Offer(...)` call below declares one kind of object, with its fields and
REST routes.
"""

from typing import Any

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.balancer.base import API
from heatlite.simulator.collection import REQUIRED, Collection, Unique
from heatlite.simulator.state import CloudState, Document


class _Offer(Collection):
    """A collection that the operator manages, and whose changes take effect at once."""

    api = API


def _unused_by(kind: str, field: str, key: str = "id") -> Any:
    def require_unused(cloud: CloudState, used: Document) -> None:
        if cloud.where(kind, field, used[key]):
            raise Refusal(409, f"{used[key]} is in use and cannot be modified.")

    return require_unused


class _Profile(_Offer):
    """Flavor or zone profiles. While a profile is in use, only its name can change."""

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        if self.given(request, False).keys() - {"name"}:
            self.before_delete(cloud, parts[0])
        return super().put(cloud, request, *parts)


_Profile(
    "flavorprofiles",
    "Flavor profile",
    path="/lbaas/flavorprofiles",
    fields={("name", "provider_name", "flavor_data"): REQUIRED},
    before_delete=_unused_by("balancer_flavors", "flavor_profile_id"),
)
_Profile(
    "availability_zone_profiles",
    "Availability Zone Profile",
    path="/lbaas/availabilityzoneprofiles",
    fields={("name", "provider_name", "availability_zone_data"): REQUIRED},
    before_delete=_unused_by("balancer_zones", "availability_zone_profile_id"),
)
_Offer(
    "balancer_flavors",
    "Flavor",
    path="/lbaas/flavors",
    key="flavor",
    plural="flavors",
    fields={"name": REQUIRED, "description": "", "enabled": True},
    create_only={"flavor_profile_id": REQUIRED},
    refers={"flavor_profile_id": "flavorprofiles"},
    unique=Unique("name", "A flavor of {name} already exists."),
    before_delete=_unused_by("loadbalancers", "flavor_id"),
)
_ZONES: Collection = _Offer(
    "balancer_zones",
    "Availability Zone",
    path="/lbaas/availabilityzones",
    key="availability_zone",
    plural="availability_zones",
    fields={"description": "", "enabled": True},
    create_only={("name", "availability_zone_profile_id"): REQUIRED},
    hidden_fields="id",
    refers={"availability_zone_profile_id": "availability_zone_profiles"},
    unique=Unique("name", "A availability zone of {name} already exists."),
    make=lambda cloud, request, given: _ZONES.create(cloud, id=given["name"], **given),
    before_delete=_unused_by("loadbalancers", "availability_zone", "name"),
)


@API.route("GET", "/lbaas/providers")
def _providers(cloud: CloudState, request: Request) -> Document:
    return {"providers": [{"name": name, "description": ""} for name in ("amphora", "octavia")]}
