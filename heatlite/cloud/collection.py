"""The base class for one kind of cloud object, such as ports: read one, find it by name, wait for it.

A reading is an object's record, as a plain dict. A marker is the label that heatlite puts on an
object that it creates.
"""

import abc
import contextlib
import re
from collections.abc import Callable, Container, Hashable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from heatlite.cloud.errors import BadState, CloudError, NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.reader import Found, Reader
from heatlite.cloud.status import Status
from heatlite.cloud.watcher import Reading, Watcher
from heatlite.errors import nearest
from heatlite.scheduler import Task, TaskRunner, Timeout
from heatlite.scheduler.doorbell import doorbell
from heatlite.scheduler.turns import Turns

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

_LOOKS_LIKE_ID = re.compile(r"(-?[0-9a-fA-F]){32}")
#: Seconds for which an object may stay in a status that its collection does not declare.
_UNKNOWN_STATUS_TIMEOUT = 300


def _at_once(reading: Reading | None) -> bool:
    return True


class Collection(abc.ABC):
    """All cloud objects of one kind: reads them, finds them by name, and waits for them.

    Objects are plain dicts, as the API gives them. Any method may let other threads run.
    """

    noun: ClassVar[str]
    #: The official type of the service that keeps the objects, such as "network".
    service: ClassVar[str]
    status_key: ClassVar[str] = "status"
    status: ClassVar[Status | None] = None
    #: The name of the custom constraint which says that such an object exists, if there is one.
    constraint: ClassVar[str | None] = None
    #: Other resources complete such an object, as subnets do a network, and its users wait for them.
    has_parts: ClassVar[bool] = False
    #: A template must give such an object's id, and not its name.
    needs_id: ClassVar[bool] = False

    def __init__(self, cloud: "Cloud", *parents: str) -> None:
        self.cloud = cloud
        self.parents = parents
        self._reader = Reader(self, self._cache_generation, lambda: cloud.is_frozen)
        self._watcher = Watcher(
            self.get, self._reader.poll, self.reports_changes, cloud.is_backed_up, cloud.settings
        )
        self._checks: dict[tuple[Any, ...], TaskRunner] = {}
        self._turns = Turns()
        self._holding: tuple[Hashable, dict[str, Reading]] = None, {}

    @abc.abstractmethod
    def fetch(self, object_id: str) -> Reading:
        """Ask the cloud for one object. Raises `NotFound`."""

    @abc.abstractmethod
    def named(self, name: str) -> Iterable[Reading]:
        """List the objects of that name, from every page. The list may include others."""

    def changed(self, ids: set[str], seconds: float) -> Found:
        """Return by id the objects that changed in the last `seconds`, with None for a deleted one.

        Any of `ids` that it leaves out are looked for in `watched`.
        """
        return {}

    def reports_changes(self, reading: Reading) -> bool:
        """Whether `changed` returns this object once it has changed, even if it is not in `ids`."""
        return False

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        """List many objects at once, for a poll. Any of `ids` that it leaves out are read one by
        one."""
        return ()

    def everything(self, most: int) -> Iterable[Reading] | None:
        """List all the project's objects, to find many that `watched` left out.

        Returns None if the project has more than `most`, or if they are better read one by one.
        """
        return None

    def marked_by(self, marker: Marker) -> Iterable[Reading]:
        """List the project's objects of that marker's stack. The list may include others."""
        return ()

    def marker_on(self, reading: Reading) -> Marker | None:
        """Return the marker on the object, or None."""
        return Marker.on(reading)

    def explain(self, reading: Reading) -> str | None:
        """Return the cloud's explanation of why the object is in a bad state, or None."""
        return None

    def _cache_generation(self) -> Hashable:
        """Also outdate readings when a wait for another kind ends: a deleted server frees its
        volumes."""
        ended = self.cloud.waits_ended
        return self.cloud.cache_generation(), ended.total() - ended[self.noun]

    def get(self, object_id: str) -> Reading | None:
        """The object as it is now, or None if it is gone."""
        try:
            return self._reader.one(object_id)
        except NotFound:
            return None

    def show(self, object_id: str) -> Reading:
        """Return a recent reading of the object. Raises `NotFound`.

        The reading is at most moments old, and newer than the last change that was sent to this
        cloud or waited for. Reading many objects this way costs one list call.
        """
        return self._held().get(object_id) or self._reader.recent(object_id)

    def hold(self, readings: Iterable[Reading]) -> None:
        """Have `show` answer with these readings until the operation ends or changes anything."""
        self._holding = self.cloud.cache_generation(), self._held()
        self._holding[1].update((one["id"], one) for one in readings)

    def _held(self) -> dict[str, Reading]:
        generation, held = self._holding
        return held if held and generation == self.cloud.cache_generation() else {}

    def look(self, object_id: str) -> Task:
        """A task that returns what `show` would.

        If other objects are being polled, it shares their poll.
        """
        watcher = self._watcher
        if watcher.is_listing and (reading := (yield from watcher.until(object_id, _at_once))):
            return reading
        return self.show(object_id)

    def find(self, name_or_id: str, *, may_invent: bool = True) -> Reading:
        """The one object with that id or exact name, looked up once in an operation."""
        question = (self.noun, name_or_id, self)
        return self.cloud.remembered(question, lambda: self._find(name_or_id, may_invent))

    def of_stack(self, name: str) -> list[tuple[Reading, Marker]]:
        """Each object that a root stack of that name has made, with its marker."""
        found = ((one, self.marker_on(one)) for one in self.marked_by(Marker(name, "", "")))
        forms = Marker.forms(name, "stack")
        return [(one, marker) for one, marker in found if marker and marker.stack in forms]

    def _find(self, name: str, may_invent: bool) -> Reading:
        # Callers go on with the id behind a name, which then needs no request of its own.
        by_id: dict[str, Reading] = self.cloud.remembered((self, "found by name"), dict)
        if _LOOKS_LIKE_ID.fullmatch(name):
            with contextlib.suppress(NotFound):
                return by_id.get(name) or self.show(name)
        listed = list(self.named(name))
        matches = [one for one in listed if one.get("id") == name] or self.preferred(
            [one for one in listed if one.get("name") == name]
        )
        if len(matches) > 1:
            ids = ", ".join(sorted(one["id"] for one in matches))
            raise CloudError(f"several {self.noun}s are named {name!r} ({ids}): give an id")
        if matches:
            by_id[str(matches[0]["id"])] = matches[0]
            return matches[0]
        if may_invent and self.cloud.invent is not None and self.cloud.invent(self.noun, name):
            return self._find(name, may_invent=False)
        names = (one["name"] for one in listed if one.get("name"))
        raise NotFound(f"there is no {self.noun} {name!r}{nearest(name, names)}")

    def preferred(self, same_name: list[Reading]) -> list[Reading]:
        """Narrow down several objects of one name to those that the name should stand for."""
        return same_name

    def in_turn(self, object_id: str, task: Task) -> Task:
        """A task that runs `task` once all that came earlier for that object have ended."""
        return self._turns.take(object_id, task)

    def until(self, object_id: str, is_over: Callable[[Reading | None], bool]) -> Task:
        """A task that ends with the first reading that `is_over` accepts; None means gone."""
        try:
            return (yield from self._watcher.until(object_id, is_over))
        finally:
            self.cloud.waits_ended[self.noun] += 1

    def until_ready(self, object_id: str) -> Task:
        """A task that ends with the object's record once its `status` says that it is ready."""
        status = self.status or Status(ready=())
        passing = {*status.busy, *status.deleting}
        known = {*status.ready, *status.failed, *status.stuck, *passing}

        def until(is_over: Callable[[Any], bool]) -> Task:
            return self.until(object_id, lambda one: not one or is_over(one[self.status_key]))

        while record := (yield from until(lambda found: found not in passing)):
            if (found := record[self.status_key]) in status.ready:
                return record
            if found in status.failed or found in status.stuck:
                raise self.bad_state(record)
            try:
                wait = TaskRunner(until, known.__contains__)
                yield from wait.as_task(timeout=_UNKNOWN_STATUS_TIMEOUT)
            except Timeout:
                raise self.explained(record, f"stays in the unknown status {found}") from None
        raise NotFound(f"{self.noun} {object_id} has disappeared")

    def until_status(self, object_id: str, *goals: str, via: Container[str]) -> Task:
        """A task that waits through the states `via` for one of `goals`, and fails on any other."""

        def arrived(reading: Reading | None) -> bool:
            if reading is None:
                raise NotFound(f"{self.noun} {object_id} has disappeared")
            if reading[self.status_key] not in goals and reading[self.status_key] not in via:
                raise self.bad_state(reading)
            return reading[self.status_key] in goals

        return self.until(object_id, arrived)

    def until_gone(self, object_id: str, failed: Container[str] = ()) -> Task:
        """A task that waits for the object to disappear, and fails on any of the states `failed`."""

        def gone(reading: Reading | None) -> bool:
            if reading is not None and reading.get(self.status_key) in failed:
                raise self.bad_state(reading)
            return reading is None

        return self.until(object_id, gone)

    def reached(self, object_id: str, *goals: str, via: Container[str]) -> bool:
        """Return whether the object has a goal status: `until_status` for a `check_*_complete`
        method.
        """
        return self._check(
            (object_id, goals), lambda: self.until_status(object_id, *goals, via=via)
        )

    def gone(self, object_id: str, failed: Container[str] = ()) -> bool:
        """Return whether the object has disappeared: `until_gone` for a `check_*_complete` method."""
        return self._check((object_id,), lambda: self.until_gone(object_id, failed))

    def bad_state(self, reading: Reading) -> CloudError:
        """The error for an object that has ended in the wrong status."""
        status, fault = str(reading[self.status_key]), reading.get("fault")
        return BadState(
            str(self.explained(reading, f"went to status {status}")),
            status=status,
            explanation=self.explain(reading) or "",
            code=str(fault.get("code", "")) if isinstance(fault, dict) else "",
        )

    def explained(self, reading: Reading, what_happened: str) -> CloudError:
        """An error that adds the cloud's own account, if it has one."""
        message = f"{self.noun} {reading['id']} {what_happened}"
        explanation = self.explain(reading)
        return CloudError(f"{message}: {explanation}" if explanation else message)

    def _check(self, goal: tuple[Any, ...], wait: Callable[[], Task]) -> bool:
        key = (doorbell(), *goal)
        if key in self._checks:
            return self._checks[key].step()

        def wait_and_forget() -> Task:
            try:
                yield from wait()
            finally:
                del self._checks[key]

        # The runner belongs to the action that asks, which cancels it on the way out.
        runner = self._checks[key] = TaskRunner(wait_and_forget)
        runner.start()
        return runner.done()
