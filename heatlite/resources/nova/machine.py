"""Tasks for the slow operations on a Nova server, such as resize, rebuild, suspend and delete.

Each reads the server before it acts, so it can be repeated after a crash or a lost reply.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

from heatlite.plugin import Cloud, CloudError, NotFound, OutcomeUnknown, patiently
from heatlite.plugin.collections import Servers
from heatlite.scheduler import Task, TaskRunner, Timeout

Reading = dict[str, Any]
Condition = Callable[[Reading], bool]
#: For each status in which a server does not run its own disk: novaclient's method that starts it.
STARTED_BY = {"SHUTOFF": "start", "PAUSED": "unpause", "SUSPENDED": "resume", "RESCUE": "unrescue"}
STARTED_BY |= dict.fromkeys(("SHELVED", "SHELVED_OFFLOADED"), "unshelve")
_DELETED = Servers.status.deleting
#: Any other status is waited out, so that an unfamiliar one never counts as success.
_AT_REST = {*Servers.status.ready, *Servers.status.failed, *_DELETED}
_MOST_DELETES = 3


def is_busy(server: Reading) -> bool:
    return server["status"] not in _AT_REST or bool(server.get("OS-EXT-STS:task_state"))


def image_of(server: Reading) -> str | None:
    """Return the id of the server's image, or None if it boots from a volume."""
    return (server["image"] or {}).get("id")


def has_flavor(server: Reading, flavor: Mapping[str, Any]) -> bool:
    shown = server["flavor"]
    if "id" in shown:
        return bool(shown["id"] == flavor["id"])
    # From 2.47 a server shows a copy of its flavor, without the id.
    same_size = all(shown[key] == flavor[key] for key in ("vcpus", "ram", "disk"))
    return same_size and shown["original_name"] == flavor["name"]


class Machine:
    """One server in Nova. Its tasks raise `NotFound` if the server is gone."""

    def __init__(self, cloud: Cloud, server_id: str) -> None:
        self.id = server_id
        self._cloud = cloud
        self._servers = cloud.compute.servers

    def call(self, method: str, *arguments: Any, **options: Any) -> Callable[..., Any]:
        """A function that calls that method of novaclient on the server."""
        bound = getattr(self._cloud.compute.client.servers, method)
        return functools.partial(bound, self.id, *arguments, **options)

    def show(self) -> Reading:
        return self._present(self._servers.show(self.id))

    def until(self, condition: Condition) -> Task:
        return self._servers.until(self.id, lambda server: condition(self._present(server)))

    def within(self, seconds: float, condition: Condition) -> Task:
        """Like `until`, but gives None once the time is up."""
        with contextlib.suppress(Timeout):
            return (yield from TaskRunner(self.until, condition).as_task(timeout=seconds))

    def idle(self) -> Task:
        return self.until(lambda server: not is_busy(server))

    def settled(self) -> Task:
        """Wait until Nova has finished with the server, and fail if that broke it."""
        server = yield from self.idle()
        if server["status"] == "ERROR":
            raise self._servers.bad_state(server)
        return server

    def request(self, send: Callable[[], object], is_done: Condition = lambda _: False) -> Task:
        """Call `send` once the server is idle, and return True.

        Return False if `is_done` already.
        """

        def attempt() -> bool:
            if is_needed := not is_done(self.show()):
                send()
            return is_needed

        def wait() -> Task:
            # A request whose reply was lost may yet take effect.
            if isinstance(sys.exception(), OutcomeUnknown):
                yield from self._under_way(is_done)
            yield from self.idle()

        yield from self.idle()
        return (yield from patiently(attempt, looks_first=True, wait=wait))

    def resize(self, flavor: Mapping[str, Any]) -> Task:
        def is_resized(server: Reading) -> bool:
            return has_flavor(server, flavor)

        server = yield from self.idle()
        if server["status"] == "VERIFY_RESIZE" and not is_resized(server):
            yield from self._end_resize("revert_resize")
        resize = self.call("resize", flavor["id"])
        server = yield from self._change(resize, is_resized, f"resize to flavor {flavor['name']!r}")
        if server["status"] == "VERIFY_RESIZE":
            server = yield from self._end_resize("confirm_resize")
        if not is_resized(server):
            raise CloudError(f"server {self.id} went back to its old flavor")

    def rebuild(self, image_id: str, stamps: Mapping[str, str], **options: Any) -> Task:
        """Rebuild the server from the image, and wait for that.

        `stamps` are metadata that the same request sets. They show that the rebuild happened even
        if the image stays the same.
        """

        def send() -> None:
            metadata = {**self.show()["metadata"], **stamps} if stamps else None
            self.call("rebuild", image_id, meta=metadata, **options)()

        def is_rebuilt(server: Reading) -> bool:
            return image_of(server) == image_id and stamps.items() <= server["metadata"].items()

        return self._change(send, is_rebuilt, f"rebuild from image {image_id}")

    def suspend(self) -> Task:
        return self._change(self.call("suspend"), lambda s: s["status"] == "SUSPENDED", "suspend")

    def resume(self) -> Task:
        return self._change(self.call("resume"), lambda s: s["status"] != "SUSPENDED", "resume")

    def start(self) -> Task:
        """Make the server run again, however it was stopped."""
        if method := STARTED_BY.get((yield from self.idle())["status"]):
            yield from self._change(self.call(method), lambda s: s["status"] == "ACTIVE", method)

    def edit(self, key: str, value: Callable[[Any], Any]) -> Task:
        """Set the server's name, tags or metadata to the result of `value` for the present one."""
        return self.request(
            lambda: self._servers.update(self.id, {key: value(self.show()[key])}),
            lambda server: server[key] == value(server[key]),
        )

    def delete(self) -> Task:
        """Delete the server, if it exists, and wait until it has released its ports and volumes.

        Return True if the cloud keeps it soft-deleted, so that it still holds them.
        """

        def has_stopped(server: Reading | None) -> bool:
            if server is None or server["status"] in _DELETED:
                return True
            return server["status"] == "ERROR" and not is_busy(server)

        self._servers.deleting.add(self.id)
        # A build that is cut short can end in ERROR with the delete forgotten.
        for _ in range(_MOST_DELETES):
            try:
                self._servers.request("DELETE", self.id)
            except NotFound:
                return
            server = yield from self._servers.until(self.id, has_stopped)
            if server is None or server["status"] == "DELETED":
                self._servers.deleted.add(self.id)
                return
            if server["status"] == "SOFT_DELETED":
                return (yield from self._purge())
        raise self._servers.bad_state(server)

    def _purge(self) -> Task:
        try:
            yield from patiently(self.call("force_delete"), looks_first=True)
        except CloudError as error:
            if error.status not in (403, 404):
                raise
            # The policy os_compute_api:os-deferred-delete:force may be for operators only.
            return error.status == 403
        yield from self._servers.until_gone(self.id, failed={"ERROR"})

    def _change(self, send: Callable[[], object], is_done: Condition, what: str) -> Task:
        if (yield from self.request(send, is_done)):
            # For a moment the server may read as if nothing had been asked.
            yield from self._under_way(is_done)
        server = yield from self.settled()
        if not is_done(server):
            raise CloudError(f"Nova did not {what}: server {self.id} is {server['status']}")
        return server

    def _under_way(self, is_done: Condition) -> Task:
        timeout = self._cloud.settings.marker_patience
        return self.within(timeout, lambda server: is_busy(server) or is_done(server))

    def _end_resize(self, method: str) -> Task:
        def is_over(server: Reading) -> bool:
            return bool(server["status"] != "VERIFY_RESIZE")

        try:
            yield from self.request(self.call(method), is_over)
        except CloudError as error:
            # While an earlier confirmation is at work the status stays, and Nova refuses another.
            timeout = self._cloud.settings.request_timeout
            if error.status != 400 or not (yield from self.within(timeout, is_over)):
                raise
        yield from self.until(is_over)
        return (yield from self.settled())

    def _present(self, server: Reading | None) -> Reading:
        if server is None or server["status"] in _DELETED:
            raise NotFound(f"server {self.id} has disappeared")
        return server
