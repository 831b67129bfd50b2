"""The oldest release of each service that heatlite works with, and the check for an older one."""

from typing import TYPE_CHECKING, NamedTuple

from heatlite.cloud.credentials import SERVICE_NAMES
from heatlite.cloud.errors import CloudError

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud


class Oldest(NamedTuple):
    """The oldest supported release of a service. `version` is its API's, if it announces one."""

    release: str
    version: tuple[int, int] | None
    needed_for: str


OLDEST = {
    "identity": Oldest("Kilo", (3, 4), "trusts that can be redelegated"),
    "compute": Oldest("Kilo", (2, 3), "microversions"),
    "block-storage": Oldest("Mitaka", (3, 0), "version 3 of the API"),
    "network": Oldest("Mitaka", None, "descriptions, which hold the markers"),
    "image": Oldest("Queens", (2, 6), "importing an image from a URL"),
    "load-balancer": Oldest("Stein", (2, 5), "tags, which hold the markers"),
    "object-store": Oldest("Ocata", None, "temporary URLs for a prefix"),
    "alarm": Oldest("Liberty", None, "alarms"),
    "shared-file-system": Oldest("Rocky", (2, 45), "reading access rules"),
}
#: Neutron has one version. This extension tells its oldest usable release from the one before.
_DESCRIPTIONS = "standard-attr-description"


def shortfall(cloud: "Cloud", service: str, extension: str | None = None) -> str | None:
    """Name the release or the Neutron extension that is needed and missing, or return None.

    A cloud that hides its versions or extensions gets the benefit of the doubt.
    """
    if service not in OLDEST:
        return None
    oldest = OLDEST[service]
    needed = f"{SERVICE_NAMES[service]} {oldest.release} or later"
    if service == "network":
        offered = cloud.remembered("extensions", lambda: _extensions(cloud))
        if offered and _DESCRIPTIONS not in offered:
            return f"{needed} (the extension {_DESCRIPTIONS!r})"
        if offered and extension and extension not in offered:
            return f"Neutron's extension {extension!r}"
    elif oldest.version:
        newest = cloud.remembered(("newest", service), lambda: _newest(cloud, service))
        if newest and newest < oldest.version:
            return "{} (API {}.{}, not {}.{})".format(needed, *oldest.version, *newest)
    return None


def _extensions(cloud: "Cloud") -> set[str]:
    try:
        listed = cloud.rest("network").request("GET", "/v2.0/extensions", may_be_hidden=True)
    except CloudError:
        return set()
    return {one["alias"] for one in listed["extensions"]}


def _newest(cloud: "Cloud", service: str) -> tuple[int, int] | None:
    try:
        # Nova's and Cinder's versions are negotiated in any case, so they cost no further request.
        if service == "compute":
            return cloud.compute.version
        if service == "block-storage":
            return cloud.storage.version
        return cloud.rest(service).newest_version()
    except CloudError:
        return None
