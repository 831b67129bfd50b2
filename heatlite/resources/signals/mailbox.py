"""Receives signals through Swift, where no heatlite service is running for servers to call.

A wait handle or a deployment gets a container of its own, its mailbox. The software on a server
(the guest) writes its signal there through a temporary URL, and the engine polls the container.
"""

import contextlib
import datetime
import functools
import re
import shlex
from typing import Any

from heatlite.plugin import CloudError, Marker, NotFound, Resource, patiently
from heatlite.scheduler import Task

_OBJECT = "signal"
_ARCHIVED = re.compile(r"[0-9a-f]{3}(?P<name>signal.*)/(?P<stamp>\d+\.\d+)", re.DOTALL)
_LARGEST = 1024 * 1024
_COMMAND_VERSION = "mailbox_command_version"


class HasMailbox(Resource):
    """A resource that guests can signal through Swift."""

    @functools.cached_property
    def mailbox(self) -> "Mailbox":
        return Mailbox(self)

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return self.cloud.objects.marked(self.physical_name, marker)

    def handle_mark(self) -> None:
        """After a move, make the container's marker name the resource's new stack and path."""
        for container in self.made().values():
            self.cloud.objects.move_markers(container, self.host.root_stack_name, self.host.path)


class Mailbox:
    """The Swift container in which one resource receives signals, and the signed URLs that write to it."""

    KEY = "mailbox"

    def __init__(self, owner: Resource) -> None:
        self._owner = owner
        self._contents: dict[str, bytes] = {}
        #: Whether `messages` has seen one that was sent to `url`, and not with `command`.
        self.is_url_used = False

    @property
    def is_available(self) -> bool:
        """Whether there is a cloud, with a Swift that this user may use."""
        return self._owner.host.has_cloud and self._owner.cloud.remembered(self.KEY, self._probe)

    @property
    def is_open(self) -> bool:
        return self.KEY in self._owner.made()

    @functools.cached_property
    def keeps_every_write(self) -> bool:
        """Whether the container keeps versions, so that a PUT to `url` overwrites no signal."""
        return bool(self._objects.keeps_versions(self._container if self.is_open else None))

    @property
    def has_first_command(self) -> bool:
        """Whether an earlier release opened it, so that `command` keeps that release's form."""
        return self.is_open and self._owner.recall(_COMMAND_VERSION) is None

    def open(self) -> None:
        name = self._owner.physical_name
        self._owner.once(lambda marker: self._objects.create(name, marker), self.KEY)
        self._objects.keep_versions(self._container)

    def url(self) -> str:
        """Return the URL for a PUT. Where the cloud keeps no versions, each overwrites the last."""
        return self._signed("mailbox_query", prefix=False)

    def use_current_command(self) -> None:
        """Record that the owner is new, so that no server holds the first form of `command`."""
        self._owner.remember(_COMMAND_VERSION, 2)

    def command(self) -> str:
        """Return a shell command that signals. Each run writes its own object, so none is lost."""
        path, _, query = self._signed("mailbox_prefix_query", prefix=True).partition("?")
        start, end = f"{shlex.quote(path)}.$(hostname).$$", shlex.quote(f"?{query}")
        if self.has_first_command:
            # The command is in servers' user data, where any change would replace them.
            return f"curl -i -X PUT {start}{end}"
        # Swift refuses a PUT without a Content-Length, which curl sends only with data.
        # A shell's background jobs share its $$.
        unique = "$(cat /proc/sys/kernel/random/uuid)"
        return f"curl -i --fail -X PUT --data-binary @/dev/null {start}.{unique}{end}"

    def messages(self) -> dict[str, bytes]:
        """Return all messages, oldest first, each under a key that never changes."""
        entries = {_identity(entry): entry for entry in self._objects.listing(self._container)}
        found = {}
        self.is_url_used = any(name == _OBJECT for _, name in entries)
        for (stamp, name), entry in sorted(entries.items()):
            if entry["bytes"] <= _LARGEST and (content := self._content(entry)) is not None:
                # Some versions of curl put an & between the command's empty data and the guest's.
                found[f"{name}@{stamp:.5f}"] = content.removeprefix(b"&")
        return found

    def check(self) -> None:
        """Raises `NotFound` if the container has been deleted."""
        if self.is_open and self._objects.get(self._container) is None:
            raise NotFound(f"there is no container {self._container!r}", 404)

    def close(self) -> Task:
        """Delete the container with its messages, which voids its URLs."""
        if self.is_open:
            with contextlib.suppress(NotFound):
                yield from self._objects.purge(self._container)
                yield from patiently(lambda: self._objects.delete(self._container))
            for key in ("mailbox_query", "mailbox_prefix_query"):
                self._owner.host.secret_data.pop(key, None)
            self._owner.forget(self.KEY)

    def retain(self) -> None:
        """Leave the container in the cloud, without heatlite's marker."""
        if self.is_open and (reading := self._objects.get(self._container)):
            self._objects.unmark(self._container, *reading["markers"])

    @property
    def _objects(self) -> Any:
        return self._owner.cloud.objects

    @property
    def _container(self) -> str:
        return self._owner.made()[self.KEY]

    def _probe(self) -> bool:
        if not self._owner.cloud.has("object-store"):
            return False
        try:
            self._objects.account()
        except CloudError as error:
            if error.transient:
                raise
            # An account may come into being with its first container.
            return isinstance(error, NotFound)
        return True

    def _signed(self, key: str, prefix: bool) -> str:
        """Return the temporary URL that is stored under `key`, signing it on first use."""
        if self._owner.recall(key) is None:
            url = self._objects.temporary_url(self._container, _OBJECT, "PUT", prefix=prefix)
            # Store the query separately, so that it stays masked in a command that splits the URL.
            path, _, query = url.partition("?")
            self._owner.host.data["mailbox_path"] = path
            self._owner.remember(key, query, secret=True)
        return f"{self._owner.recall('mailbox_path')}?{self._owner.recall(key)}"

    def _content(self, entry: dict[str, Any]) -> bytes | None:
        """Return an object's content, or None if Swift has archived it: the next listing has it."""
        if entry["hash"] not in self._contents:
            with contextlib.suppress(NotFound):
                content, headers = self._objects.read(self._container, entry["name"])
                self._contents[headers["etag"].strip('"')] = content
        return self._contents.get(entry["hash"])


def _identity(entry: dict[str, Any]) -> tuple[float, str]:
    """Return a message's time and name, which stay the same when a later write archives it."""
    if archived := _ARCHIVED.fullmatch(entry["name"]):
        seconds, fraction = archived["stamp"].split(".")
        # Ceph RGW names a version to the microsecond, but lists an object to the millisecond.
        fraction = fraction[:3] if len(fraction) == 6 else fraction
        return float(f"{seconds}.{fraction}"), archived["name"]
    written = datetime.datetime.fromisoformat(entry["last_modified"]).replace(tzinfo=datetime.UTC)
    return round(written.timestamp(), 5), entry["name"]
