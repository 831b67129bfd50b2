"""The resource types for what an Octavia operator offers: flavors, zones, and the profiles of both."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    Impact,
    InName,
    InvalidValue,
    RestCollection,
    RestResource,
    Schema,
    field_attribute,
    is_known,
    patiently,
    prop,
)
from heatlite.resources.keystone.base import (
    UniquelyNamed,
    description_property,
    enabled_property,
    name_property,
)
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.octavia.api import SERVICE, Flavors, Zones
from heatlite.scheduler import Task

_FLAVOR_PROFILE, _ZONE_PROFILE = "flavor_profile_id", "availability_zone_profile_id"


class _Profiles(RestCollection):
    """The base of the clients for flavor profiles and availability zone profiles."""

    service, in_project, marker = SERVICE, False, InName()


class FlavorProfiles(_Profiles):
    noun, key, path = "flavor profile", "flavorprofile", "/v2/lbaas/flavorprofiles"
    constraint = "octavia.flavorprofile"


class ZoneProfiles(_Profiles):
    noun, key, plural = "zone profile", "availability_zone_profile", "availability_zone_profiles"
    path, constraint = "/v2/lbaas/availabilityzoneprofiles", "octavia.availabilityzoneprofile"


class Providers(RestCollection):
    """Octavia's providers, whose names serve as ids."""

    service, noun, path, key = SERVICE, "balancer provider", "/v2/lbaas/providers", None
    id_key, filters = "name", ()


class _AdminResource(RestResource):
    """The base of the types for Octavia objects that only an administrator manages."""

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means a taken name or an object in use."""
        return patiently(call, passing=lambda error: False)


class _ProfileProperties(Schema):
    """The properties that both profile types have."""

    name: str | None = name_property()
    provider_name: str = prop("The provider that reads the data, such as amphora.", update=True)


class _Profile(_AdminResource):
    """The base of both profile types. A plan refuses to change a profile that is in use."""

    #: The objects that use such a profile, and their field that names it.
    users: ClassVar[tuple[type[RestCollection], str]]

    def foresee(self) -> Iterable[str]:
        """Refuse a plan that changes more than the name of a profile that is in use."""
        if self.exists() and is_known(self.props.as_dict()):
            kind, field = self.users
            changed = sorted(self.drift().keys() - {"name"})
            users = self.cloud.collection(kind).matching() if changed else []
            if names := ", ".join(x["name"] for x in users if x[field] == self.physical_id):
                cause = f"Octavia cannot change a profile that is in use (by {names})"
                raise InvalidValue(f"{cause}: add a new profile", changed[0])
        return ()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        # While the profile is in use, Octavia refuses even data that is the same.
        return super().handle_update(before, changed & {"name", *self.drift()})


class FlavorProfile(_Profile):
    """A provider's settings for a flavor of balancer. It needs an administrator.

    Octavia cannot change the data or the provider of a profile that is in use, so a plan refuses
    that. Add a new profile instead.
    """

    collection, users = FlavorProfiles, (Flavors, _FLAVOR_PROFILE)

    class Properties(_ProfileProperties):
        flavor_data: str = prop("The settings, as JSON.", update=True, constraint="json_string")


class AvailabilityZoneProfile(_Profile):
    """A provider's settings for a zone of balancers. It needs an administrator.

    Octavia cannot change the data or the provider of a profile that is in use, so a plan refuses
    that. Add a new profile instead.
    """

    collection, users = ZoneProfiles, (Zones, _ZONE_PROFILE)

    class Properties(_ProfileProperties):
        availability_zone_data: str = prop(
            "The settings, as JSON.", update=True, constraint="json_string"
        )


class Flavor(UniquelyNamed):
    """A kind of balancer that users can ask for. It needs an administrator.

    Octavia deletes no flavor that a balancer has.
    """

    collection = Flavors
    #: A delete harms nothing, since Octavia refuses it while a balancer has the flavor.
    loss = Impact.NONE

    class Properties(Schema):
        name: str | None = name_property()
        description: str = description_property()
        enabled: bool = enabled_property()
        flavor_profile: str = prop("Its profile.", field=_FLAVOR_PROFILE, refers=FlavorProfiles)

    profile_id = field_attribute(_FLAVOR_PROFILE, "string", "The id of its profile.")


class AvailabilityZone(_AdminResource, DeleteBeforeReplace):
    """A zone in which users can ask for a balancer. It needs an administrator.

    Its name is its id. Octavia deletes no zone that a balancer is in.
    """

    collection = Zones

    class Properties(Schema):
        name: str | None = prop("Its name. Without one, a name is generated.", default=None)
        description: str = description_property()
        enabled: bool = enabled_property()
        availability_zone_profile: str = prop(
            "Its profile.", field=_ZONE_PROFILE, refers=ZoneProfiles
        )

    profile_id = field_attribute(_ZONE_PROFILE, "string", "The id of its profile.")

    def claims(self) -> list[str]:
        name = self.props.name
        return [f"the balancer zone name {name}"] if is_known(name) and name else []

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)
