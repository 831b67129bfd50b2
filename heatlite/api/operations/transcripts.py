"""Stores the progress messages of a `--remote` operation, so that the client can read them through
any engine.

A transcript is a header and numbered parts, which are only ever added. Whichever engine owns the stack
writes them. They are encrypted, and are dropped some time after the operation has ended.
"""

import hashlib
from dataclasses import asdict, dataclass

from heatlite.remote.messages import Notice, Progress
from heatlite.remote.methods import Body
from heatlite.scheduler import wall_time
from heatlite.store.documents import Document
from heatlite.store.records import Stack
from heatlite.store.store import Store

_HEADER, _PART, _STOP = "transcript", "transcript-part", "transcript-stop"
#: Seconds for which a client can still read how its operation ended.
_KEPT = 3600.0


@dataclass(frozen=True)
class Header:
    """Who started an operation, on which stack, and with which call."""

    #: The only user who may read the transcript, or interrupt the operation.
    user_id: str
    root_id: str
    method: str
    #: A digest of the call, by which the same command finds the operation again.
    call: str


class Transcript:
    """The stored progress of one `--remote` operation, which the client names by a `ticket` of its
    choice."""

    def __init__(self, store: Store, project: str, ticket: str) -> None:
        self.ticket = ticket
        self._store, self._documents, self._project = store, store.documents, project
        # A client chooses its ticket, and must not reach another project's with it.
        self._key = _digest(project, ticket)
        self._next_part = 0

    def header(self) -> Header | None:
        found = self._documents.find(_HEADER, id=self._key)
        return Header(**found[0].body["header"]) if found else None

    def begin(self, header: Header) -> None:
        body = {"header": asdict(header), "ticket": self.ticket}
        self._documents.put(Document(_HEADER, self._key, body, self._project))

    def parts(self, first: int, most: int) -> list[list[Notice]]:
        """Return up to `most` of the parts that have been written, from number `first` on."""
        parts = []
        for number in range(first, first + most):
            if not (found := self._documents.poll(_PART, f"{self._key}.{number}")):
                break
            parts.append(Body.of("progress", Progress).read(found[0].body)["progress"].notices)
        return parts

    def append(self, notices: list[Notice]) -> None:
        # Earlier owners of the stack may have written parts.
        while self._documents.find(_PART, id=(name := f"{self._key}.{self._next_part}")):
            self._next_part += 1
        body = Body.of("progress", Progress).write(progress=Progress(notices))
        self._documents.put(Document(_PART, name, body, self._project, self._key))
        self._next_part += 1

    def ask_to_stop(self, user_id: str) -> None:
        """Store a user's request to interrupt the operation, even if it has not begun.

        Only the user's latest such request is kept.
        """
        name = self._stop_names(user_id)[self.header() is None]
        self._documents.put(Document(_STOP, name, {"ticket": self.ticket}, self._project))

    def is_to_stop(self, user_id: str, polling: bool = False) -> bool:
        """Whether that user has asked to interrupt. With `polling`, the answer may be a moment old."""
        find = self._documents.poll if polling else self._documents.find
        found = (find(_STOP, id=name) for name in self._stop_names(user_id))
        return any(stop.body["ticket"] == self.ticket for stops in found for stop in stops)

    def root(self, header: Header) -> Stack | None:
        """The operation's stack as it is stored now."""
        found = self._store.search.by_id(header.root_id)
        return found and found[0]

    def is_running(self, root: Stack | None) -> bool:
        """Whether the operation is still to be finished, or its stack's owner may yet write."""
        if root is None:
            return False
        is_due = root.operation.is_due and root.operation.ticket == self.ticket
        return is_due or self._store.within(root.project).lock(root.name).is_held_elsewhere()

    def _stop_names(self, user_id: str) -> tuple[str, str]:
        """Return the keys under which a user's request to stop is stored: after the operation has
        begun, and before.
        """
        return _digest(self._key, user_id), _digest(self._project, user_id)


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:40]


def sweep(store: Store) -> None:
    """Drop the transcripts of operations that ended a while ago."""
    documents, long_ago = store.documents, wall_time() - _KEPT
    for stop in documents.find(_STOP):
        if stop.created_at < long_ago:
            documents.remove(stop)
    for head in documents.find(_HEADER):
        transcript = Transcript(store, head.project, head.body["ticket"])
        header = Header(**head.body["header"])
        if head.created_at > long_ago or transcript.is_running(transcript.root(header)):
            continue
        parts = documents.find(_PART, lookup=head.id)
        if all(part.created_at < long_ago for part in parts):
            for document in (*parts, head):
                documents.remove(document)
