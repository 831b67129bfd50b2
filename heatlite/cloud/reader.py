"""Reads cloud objects of one kind, such as servers, for many green threads in as few requests as possible.

Threads that ask at the same time share one list call, and recent results are cached. A reading is
an object's record as the API returns it.
"""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from heatlite.cloud.errors import CloudError
from heatlite.cloud.watcher import Reading, stuck_after
from heatlite.scheduler import green, now

Found = dict[str, Reading | None]
#: Up to this many objects are read one by one, rather than by listing the whole project.
WORTH_NO_PROJECT_LIST = 3
#: So many records of a list cost a service about as much as one read.
RECORDS_WORTH_A_READ = 20
#: Up to this many threads that ask together read one by one, rather than with any list.
_FEW = 2
#: A poll does not repeat a list that had more records than this for each object that it needs.
_RECORDS_PER_READ = 200
_MISSES_BEFORE_LISTING = 3
#: Seconds for which a reply answers further questions. Going through a long list takes longer.
_FRESH_FOR, _FRESH_FOR_EACH = 2.0, 0.002


class Source(Protocol):
    """The requests that read one kind of object. `Collection` explains each."""

    def fetch(self, object_id: str) -> Reading: ...
    def changed(self, ids: set[str], seconds: float) -> Found: ...
    def watched(self, ids: set[str]) -> Iterable[Reading]: ...
    def everything(self, most: int) -> Iterable[Reading] | None: ...


@dataclass
class _Batch:
    """The objects that several threads have asked for at once, and the one list call that they share."""

    ids: set[str] = field(default_factory=set)
    #: Of all who wait for it, including those who came too late to be among `ids`.
    awaited: set[str] = field(default_factory=set)
    found: Found = field(default_factory=dict)
    done: Any = field(default_factory=green.event)
    began: float = field(default_factory=now)

    def wait(self, object_id: str) -> None:
        self.awaited.add(object_id)
        while (
            not self.done.ready() and (left := self.began + stuck_after(self.awaited) - now()) > 0
        ):
            self.done.wait(left)


class Reader:
    """Reads objects of one kind with few requests, by sharing lists and caching recent readings.

    `cache_generation` changes whenever the cloud may have been changed. While `is_frozen`, nothing
    else outdates a reading.
    """

    def __init__(
        self,
        source: Source,
        cache_generation: Callable[[], Hashable],
        is_frozen: Callable[[], bool],
    ) -> None:
        self._source, self._is_frozen = source, is_frozen
        self._cache_generation = cache_generation
        #: By id: when the request began, until when its reading is fresh, and the reading.
        self._recent: dict[str, tuple[float, float, Reading]] = {}
        #: The number of unwanted records in the last list of each sort.
        self._watched_size = self._project_size = 0
        self._recent_generation: Hashable = None
        self._misses = self._direct_reads = 0
        self._ever_listed: set[str] = set()
        self._gathering: _Batch | None = None
        self._listing: _Batch | None = None

    def one(self, object_id: str) -> Reading:
        """Read one object with a request of its own."""
        cache_generation, began = self._cache_generation(), now()
        self._recent.pop(object_id, None)
        reading = self._source.fetch(object_id)
        self._keep({object_id: reading}, cache_generation, began)
        return reading

    def poll(self, ids: set[str], seconds: float) -> Found:
        """Read by list the objects that have been waited for, for up to `seconds`.

        The result has None for an object that is gone, and may leave any out. The shortest list is
        tried first.
        """
        with self._listed() as found:
            found |= self._source.changed(ids, seconds)
            missing = ids - found.keys()
            if len(missing) > max(1, self._watched_size / _RECORDS_PER_READ):
                self._add_watched(missing, found)
                self._add_everything(ids, found)
            self._ever_listed.update(one for one in ids if found.get(one))
        return found

    @contextlib.contextmanager
    def _listed(self) -> Iterator[Found]:
        """Collect the readings from some list calls, and cache them for later reads."""
        cache_generation, began = self._cache_generation(), now()
        found: Found = {}
        try:
            yield found
        except CloudError as error:
            # An operator may forbid a list or its filter. Direct reads still work.
            if error.transient:
                raise
        self._keep(found, cache_generation, began)

    def _add_watched(self, ids: set[str], found: Found) -> None:
        listed = {one["id"]: one for one in self._source.watched(ids)}
        self._watched_size = len(listed.keys() - ids)
        found |= listed

    def _add_everything(self, ids: set[str], found: Found) -> None:
        """List the whole project in place of reading what is missing, if that costs less."""
        missing = ids - found.keys()
        affordable = RECORDS_WORTH_A_READ * len(missing)
        if len(missing) <= WORTH_NO_PROJECT_LIST or self._project_size > affordable:
            return
        if (everything := self._source.everything(len(ids) + affordable)) is None:
            # Doubled, so that a large project is tried only a few times.
            self._project_size = 2 * affordable
            return
        listed = {one["id"]: one for one in everything}
        self._project_size = len(listed.keys() - ids)
        # No list ever shows another project's object, so only absence after presence counts.
        gone = (missing & self._ever_listed) - listed.keys()
        self._ever_listed -= gone
        found |= dict.fromkeys(gone) | listed

    def recent(self, object_id: str) -> Reading:
        """Return a reading from after this call, or from moments before it if nothing was changed
        since.

        Threads that ask together share one list call, and so do consecutive reads with no change
        between.
        """
        if self._listing is not None and self._fresh(object_id) is None:
            # It may bring the answer. If not, all who have asked meanwhile share the next list.
            self._listing.wait(object_id)
        if (reading := self._fresh(object_id)) is not None:
            return reading
        batch = self._gathering
        if batch is None:
            batch = self._gather(object_id)
        else:
            batch.ids.add(object_id)
            batch.wait(object_id)
        if found := batch.found.get(object_id):
            return found
        self._direct_reads += 1
        try:
            return self.one(object_id)
        finally:
            self._direct_reads -= 1

    def _fresh(self, object_id: str) -> Reading | None:
        self._expire()
        _, expires, reading = self._recent.get(object_id, (0.0, 0.0, None))
        return reading if now() <= expires or self._is_frozen() else None

    def _gather(self, object_id: str) -> _Batch:
        batch = self._gathering = _Batch({object_id})
        try:
            try:
                green.pause()
            finally:
                self._gathering = None
            self._misses += 1
            # Those who read directly because a list is stuck are no reason for another.
            wanted = len(batch.ids) + (0 if self._listing else self._direct_reads)
            if wanted > _FEW or self._misses == _MISSES_BEFORE_LISTING:
                self._listing = batch
                with self._listed() as batch.found:
                    self._add_watched(batch.ids, batch.found)
                    self._add_everything(batch.ids, batch.found)
                    self._ever_listed.update(one for one in batch.ids if batch.found.get(one))
        finally:
            if self._listing is batch:
                self._listing = None
            batch.done.send()
        return batch

    def _expire(self) -> None:
        if self._recent_generation != self._cache_generation():
            self._recent, self._recent_generation, self._misses = {}, self._cache_generation(), 0

    def _keep(self, found: dict[str, Any], cache_generation: Hashable, began: float) -> None:
        self._expire()
        if cache_generation == self._recent_generation:
            expires = began + _FRESH_FOR + _FRESH_FOR_EACH * len(found)
            for object_id, reading in found.items():
                if began >= self._recent.get(object_id, (began,))[0]:
                    self._recent[object_id] = (began, expires, reading)
