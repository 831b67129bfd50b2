"""Access to Nova: its client and microversion, and the collections of servers, flavors and key pairs."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from heatlite.cloud.clients import without_completion_files
from heatlite.cloud.errors import CloudError, Unavailable
from heatlite.cloud.marker import LABEL, Marker
from heatlite.cloud.marker_strategies import ByFields, InMetadata, InTags, MarkerStrategy
from heatlite.cloud.reader import RECORDS_WORTH_A_READ, WORTH_NO_PROJECT_LIST, Found
from heatlite.cloud.rest import Microversion
from heatlite.cloud.rest_collection import RestCollection
from heatlite.cloud.status import Status
from heatlite.cloud.watcher import Reading
from heatlite.scheduler import TaskRunner, now, sleep, wall_time
from heatlite.scheduler.doorbell import doorbell

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

_HIGHEST_KNOWN = (2, 96)
_TAGS_AT_CREATE = (2, 52)
_SHOWS_DOWN_CELLS = (2, 69)
#: Seconds by which a server's last change may precede the wait for it, by Nova's clock.
_CHANGE_MARGIN = 5
#: Up to this many servers with no marker are read one by one, rather than by listing the project.
_FEW_UNMARKED = 10


class Compute:
    """Nova in one project: its negotiated microversion, its client and its collections."""

    def __init__(self, cloud: "Cloud") -> None:
        self._cloud = cloud
        self.servers = cloud.collection(Servers)
        self.flavors = cloud.collection(Flavors)
        self.key_pairs = cloud.collection(KeyPairs)

    @property
    def version(self) -> Microversion:
        """The negotiated microversion."""
        rest = self._cloud.rest("compute")
        return self._cloud.remembered(
            "compute version", lambda: rest.negotiate(_HIGHEST_KNOWN) or (2, 1)
        )

    @property
    def client(self) -> Any:
        """A python-novaclient client at the negotiated microversion."""
        return self.client_up_to(self.version)

    def client_up_to(self, highest: Microversion) -> Any:
        """Return a client at no higher a microversion, for a feature that later ones have dropped."""
        version = min(highest, self.version)

        def connect() -> Any:
            from novaclient import client

            arguments = self._cloud.rest("compute").adapter_arguments
            return without_completion_files(client.Client("{}.{}".format(*version), **arguments))

        return self._cloud.remembered(("compute client", version), connect)

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """Call Nova with JSON at the negotiated microversion, for what python-novaclient lacks."""
        return self._cloud.rest("compute").request(method, path, body, microversion=self.version)

    def require(self, version: Microversion, feature: str) -> None:
        """Raise `CloudError`, naming the feature, if Nova is older than that."""
        if self.version < version:
            needed, offered = ("{}.{}".format(*one) for one in (version, self.version))
            raise CloudError(f"{feature} needs Nova's API {needed}, and this cloud has {offered}")

    def availability_zones(self) -> list[str]:
        zones = self.client.availability_zones.list(detailed=False)
        return [zone.zoneName for zone in zones]

    def quota_left(self) -> dict[str, int]:
        limits = self.request("GET", "/limits")["limits"]["absolute"]
        names = {
            "instances": ("Instances", "Instances"),
            "cores": ("Cores", "Cores"),
            "ram": ("RAMSize", "RAM"),
        }
        return {
            quota: limits[f"maxTotal{most}"] - limits[f"total{used}Used"]
            for quota, (most, used) in names.items()
            if limits.get(f"maxTotal{most}", -1) >= 0
        }


class NovaCollection(RestCollection):
    """The base of Nova's collections, which are called at the negotiated microversion."""

    service = "compute"
    list_has_details = True
    filters: ClassVar[tuple[str, ...]] = ()

    @property
    def microversion(self) -> Microversion:
        return self.cloud.compute.version

    def named(self, name: str) -> Iterable[Reading]:
        # Nova's only name filter is a regular expression in the dialect of its database.
        return self.matching()


def _is_in_down_cell(server: Reading) -> bool:
    """Whether this is the stub that Nova gives for a server whose cell does not answer."""
    return server.get("status") == "UNKNOWN" and "name" not in server


class Servers(NovaCollection):
    """Nova's servers.

    A server in a cell that is down is neither present nor gone: reading it raises `Unavailable`,
    and so does a search for one server that may have missed it.
    """

    noun, path, key, detail = "server", "/servers", "server", "/detail"
    constraint = "nova.server"
    filters = ("tags", "changes-since")
    status = Status(
        ready=(
            *("ACTIVE", "VERIFY_RESIZE", "RESCUE"),
            *("SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED"),
        ),
        busy=(
            *("BUILD", "REBUILD", "RESIZE", "REVERT_RESIZE"),
            *("MIGRATING", "REBOOT", "HARD_REBOOT", "PASSWORD"),
        ),
        deleting=("DELETED", "SOFT_DELETED"),
    )

    @property
    def deleting(self) -> set[str]:
        """The ids of the servers that this operation has asked Nova to delete."""
        return self.cloud.remembered("servers being deleted", set)

    @property
    def deleted(self) -> set[str]:
        """The ids of the servers that this operation has deleted, and has seen disappear."""
        return self.cloud.remembered("deleted servers", set)

    @functools.cached_property
    def marker(self) -> MarkerStrategy:  # type: ignore[override]
        return InTags() if self.microversion >= _TAGS_AT_CREATE else InMetadata()

    def marked(self, marker: Marker, **filters: Any) -> str | None:
        def first_page(found: str | None) -> Any:
            # A filtered list skips a down cell in silence, and a plain list begins with its servers.
            is_sure = found or self.microversion < _SHOWS_DOWN_CELLS
            return () if is_sure else self.request("GET")["servers"]

        return self._retry_while_cell_is_down(
            functools.partial(super().marked, marker, **filters), first_page
        )

    def fetch(self, object_id: str) -> Reading:
        return self._retry_while_cell_is_down(
            functools.partial(super().fetch, object_id), lambda one: [one]
        )

    def named(self, name: str) -> Iterable[Reading]:
        return self._retry_while_cell_is_down(
            self.matching, lambda found: () if name in (x.get("name") for x in found) else found
        )

    def _retry_while_cell_is_down(
        self, read: Callable[[], Any], suspects: Callable[[Any], Any]
    ) -> Any:
        """Call `read` until none of the servers that `suspects` picks from its result is in a down
        cell.

        Only a running operation waits, and for as long as it would for a whole service.
        """
        settings, began = self.cloud.settings, now()
        while stub := next(filter(_is_in_down_cell, suspects(found := read())), None):
            if doorbell().guard is None or now() - began >= settings.outage_patience:
                cause = f"Nova cannot reach the cell of server {stub['id']}"
                raise Unavailable(f"{cause}: try again later")
            TaskRunner(sleep, settings.max_poll_interval)()
        return found

    def changed(self, ids: set[str], seconds: float) -> Found:
        """List servers with `changes-since`, the only list that tells a deleted server from one
        that is soft-deleted or out of reach."""
        deleting = ids & self.deleting
        moment = time.gmtime(wall_time() - seconds - _CHANGE_MARGIN)
        since = {"changes-since": time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)}
        # A deleted server has lost its tags, so only the whole project's changes show it.
        listed = self._project_changes(since, ids) if deleting else None
        if listed is None:
            listed = self.matching(**self._own_filter(), **since)
        found = {one["id"]: one for one in listed if not _is_in_down_cell(one)}
        gone = {one for one, server in found.items() if server["status"] == "DELETED"}
        return {one: found[one] for one in found.keys() - gone} | dict.fromkeys(gone & deleting)

    def reports_changes(self, reading: Reading) -> bool:
        tag = self.cloud.remembered("tag of own servers", lambda: self._own_filter().get("tags"))
        is_listed = tag is None or tag in reading.get("tags", ())
        return is_listed and reading["id"] not in self.deleting

    def _project_changes(self, since: dict[str, str], ids: set[str]) -> Iterable[Reading] | None:
        """List the project's changed servers, unless reading the deleted ones would cost less."""
        too_small: set[int] = self.cloud.remembered("exceeded limits of changed servers", set)
        most = len(ids) + RECORDS_WORTH_A_READ * len(self.deleting)
        if len(self.deleting) <= WORTH_NO_PROJECT_LIST or most < 2 * max(too_small, default=0):
            return None
        if (listed := self.listed_if_few(most, **since)) is None:
            too_small.add(most)
        return listed

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        # Absence from a list does not show that a delete has ended.
        if not (ids := ids - self.deleting):
            return ()
        found = self.matching(**own) if (own := self._own_filter()) else []
        # Servers that were taken over have no marker. One that has been listed before is gone.
        seen: set[str] = self.cloud.remembered("listed servers", set)
        seen.update(server["id"] for server in found)
        if len(ids - seen) > (_FEW_UNMARKED if own else 1):
            found = [server for server in self.matching() if not _is_in_down_cell(server)]
            self._unmarked.update(one["id"] for one in found if LABEL not in one.get("tags", ()))
        return found

    def own_ids(self) -> set[str]:
        """The ids of the servers that may belong to the stack that is being worked on."""
        if self._unmarked:
            return self._unmarked | self.cloud.remembered("listed servers", set)
        listed = self.rest.list(self.path, "servers", self.microversion, **self._own_filter())
        return {server["id"] for server in listed}

    @property
    def _unmarked(self) -> set[str]:
        """Return the ids of the servers with no marker, if this operation has had to list the whole
        project.
        """
        return self.cloud.remembered("unmarked servers", set)

    def _own_filter(self) -> dict[str, str]:
        """The filter that leaves out the servers of other stacks, if Nova has one."""
        if not isinstance(self.marker, InTags):
            return {}
        name = self.cloud.stack_name
        return self.marker.stack_filters(Marker(name, "", "")) if name else {"tags": LABEL}

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        for key, value in fields.items():
            if key in ("tags", "metadata"):
                self.request("PUT", object_id, key, body={key: value})
            else:
                super().update(object_id, {key: value})

    def stripped(self, server: Reading) -> Reading:
        """The record without a marker of either kind, and without heatlite's notes of a rebuild."""
        plain = InTags().write(server, None) | InMetadata().write(server, None)
        return {key: plain.get(key, value) for key, value in server.items()}

    def unmark(self, object_id: str) -> None:
        server = self.show(object_id)
        self.update(object_id, {k: v for k, v in self.stripped(server).items() if v != server[k]})

    def explain(self, reading: Reading) -> str | None:
        return (reading.get("fault") or {}).get("message")


class Flavors(NovaCollection):
    """Nova's flavors."""

    noun, path, key, detail = "flavor", "/flavors", "flavor", "/detail"
    constraint = "nova.flavor"


class KeyPairs(NovaCollection):
    """Nova's key pairs, whose names are their ids.

    The parent, if any, is the id of the user who owns them.
    """

    noun, path, key, plural, id_key = "key pair", "/os-keypairs", "keypair", "keypairs", "name"
    constraint = "nova.keypair"
    marker = ByFields("name")

    def path_of(self, *parts: str) -> str:
        path = "/".join([self.path, *(quote(part, safe="") for part in parts)])
        return f"{path}?user_id={self.parents[0]}" if self.parents and parts else path

    def listed(self, **query: Any) -> Iterable[Reading]:
        owner = {"user_id": self.parents[0]} if self.parents else {}
        return (one["keypair"] for one in super().listed(**owner))
