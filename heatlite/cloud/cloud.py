"""`Cloud`, through which plugins reach the services of one OpenStack project.

Nothing is imported or called until it is needed.
"""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from heatlite.cloud.collection import Collection
from heatlite.cloud.compute import Compute
from heatlite.cloud.credentials import Credentials
from heatlite.cloud.errors import CloudError
from heatlite.cloud.image import Images
from heatlite.cloud.network import Networking
from heatlite.cloud.objects import Containers
from heatlite.cloud.rest import Rest
from heatlite.cloud.settings import CloudSettings
from heatlite.cloud.storage import BlockStorage
from heatlite.errors import nearest
from heatlite.scheduler import green, sharing

if TYPE_CHECKING:
    from heatlite.cloud.session import Session

T = TypeVar("T")
C = TypeVar("C", bound=Collection)


class Cloud:
    """One project in one region of a cloud: its services, collections and cached look-ups.

    `invent` is only for a simulated cloud. When a look-up finds nothing, `invent(noun, name)` may
    create the object, and returns whether it did. For another region it is also given `region`.
    """

    def __init__(
        self,
        credentials: Callable[[], Credentials],
        settings: CloudSettings | None = None,
        invent: Callable[..., bool] | None = None,
    ) -> None:
        self.settings = settings or CloudSettings()
        self.invent = invent
        #: The root stack that is being worked on. A poll lists only the objects labelled with its name.
        self.stack_name: str | None = None
        #: True within `frozen`, where cached records of objects do not expire.
        self.is_frozen = False
        #: How many waits have ended, by the noun of the collection. An end outdates other kinds' caches.
        self.waits_ended: collections.Counter[str] = collections.Counter()
        self._load_credentials = credentials
        self._services: dict[str, Rest] = {}
        self._collections: dict[Hashable, Any] = {}
        self._answers: dict[Hashable, Any] = {}
        self._asking: dict[Hashable, Any] = collections.defaultdict(green.semaphore)
        self._operations = 0
        self._regions: dict[str, Cloud] = {}

    @functools.cached_property
    def compute(self) -> Compute:
        return Compute(self)

    @functools.cached_property
    def storage(self) -> BlockStorage:
        return BlockStorage(self)

    @functools.cached_property
    def network(self) -> Networking:
        return Networking(self)

    @property
    def images(self) -> Images:
        return self.collection(Images)

    @property
    def objects(self) -> Containers:
        return self.collection(Containers)

    @functools.cached_property
    def credentials(self) -> Credentials:
        return self._load_credentials()

    @functools.cached_property
    def session(self) -> "Session":
        credentials = self.credentials
        from heatlite.cloud.session import Session

        return Session(credentials, self.settings)

    @property
    def project_id(self) -> str:
        return str(self.session.access().project_id)

    @property
    def user_id(self) -> str:
        return str(self.session.access().user_id)

    def identity(self) -> dict[str, Any]:
        """Return the values that identify this project in this cloud, and a `name` for messages."""
        return {
            "name": self.credentials.name,
            "project_id": self.project_id,
            "region": self.credentials.region,
        }

    def in_region(self, name: str | None) -> "Cloud":
        """The same project in another region, with the same login. Raises `CloudError`."""
        if name is None:
            return self
        if name not in self._regions:
            is_listed = name in self.region_names()
            if not is_listed and self.invent and self.invent("cloud region", name):
                self.session.invalidate()
            if name not in (known := self.region_names()):
                hint = nearest(name, known) or f"; it has {', '.join(sorted(known))}"
                raise CloudError(f"the cloud has no region {name!r}{hint}")
            # Overridden endpoints are those of the region that the settings name.
            there = dataclasses.replace(self.credentials, region=name, endpoints={})
            invent = self.invent and functools.partial(self.invent, region=name)
            cloud = Cloud(lambda: there, self.settings, invent)
            cloud.session, cloud.stack_name = self.session, self.stack_name
            cloud.is_frozen = self.is_frozen
            self._regions.setdefault(name, cloud)
        return self._regions[name]

    def region_names(self) -> set[str]:
        services = self.session.access().service_catalog.get_endpoints_data().values()
        return {one.region_name for endpoints in services for one in endpoints if one.region_name}

    def rest(self, service: str) -> Rest:
        """The API of a service, by its official type, such as "network"."""
        if service not in self._services:
            self._services[service] = Rest(self.session, self.credentials, service)
        return self._services[service]

    def collection(self, kind: type[C], *parents: str) -> C:
        """The one instance of a `Collection`, so that all who wait on it share its polls."""
        if (kind, parents) not in self._collections:
            self._collections[kind, parents] = kind(self, *parents)
        return self._collections[kind, parents]

    def has(self, service: str) -> bool:
        return self.remembered(("has", service), lambda: self.rest(service).endpoint() is not None)

    def call_count(self) -> int:
        return self.session.calls.total() if "session" in vars(self) else 0

    def is_backed_up(self) -> bool:
        """Whether work is queuing, for the processor or for the cap on requests."""
        return sharing.is_behind() or ("session" in vars(self) and self.session.queued > 0)

    def remembered(self, question: Hashable, ask: Callable[[], T]) -> T:
        """Return the result of `ask`, which runs once per operation however many threads want it."""
        if question not in self._answers:
            with self._asking[question]:
                if question not in self._answers:
                    self._answers[question] = ask()
        return self._answers[question]

    def found_ids(self) -> dict[str, str]:
        """The id of each object that has been looked up in this operation, by its kind and name."""
        ids = collections.defaultdict(set)
        for question, answer in self._answers.items():
            if isinstance(question, tuple) and isinstance(answer, dict) and "id" in answer:
                ids[f"{question[0]} {question[1]}"].add(str(answer["id"]))
        # Two collections may have one noun.
        found = {name: " ".join(sorted(some)) for name, some in ids.items()}
        for region, cloud in self._regions.items():
            found |= {f"{name} in {region}": one for name, one in cloud.found_ids().items()}
        return found

    def forget(self, stack_name: str | None = None) -> None:
        """Drop the caches for a new operation: names are looked up anew, and a refused login is
        retried."""
        if "session" in vars(self):
            self.session.forget_failures()
        self.stack_name = stack_name
        self._answers.clear()
        self._asking.clear()
        self._operations += 1
        for cloud in self._regions.values():
            cloud.forget(stack_name)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep cached records from expiring within the block, so that a long pass reads each object once."""
        self._freeze(True)
        try:
            yield
        finally:
            self._freeze(False)

    def _freeze(self, is_frozen: bool) -> None:
        for cloud in (self, *self._regions.values()):
            cloud.is_frozen = is_frozen

    def cache_generation(self) -> Hashable:
        """Return a value that changes with each operation and changing request, to outdate caches."""
        return self._operations, self.session.writes

    def quota_left(self, service: str) -> dict[str, int]:
        """What the project may still use, by quota name. An unlimited quota is left out."""
        sources = {"compute": self.compute.quota_left, "block-storage": self.storage.quota_left}
        try:
            return sources[service]() if service in sources else {}
        except CloudError:
            # Operators may hide the limits, and they serve only a warning.
            return {}
