"""`CloudState`, which holds everything in the simulated cloud, in SQLite. Route handlers get it as `cloud`.

Each object is a JSON `Document`. One that is fetched in a transaction is saved at its end, if it
was changed. Keys that begin with an underscore are the simulator's own. Slow work, such as a boot,
is a step that `later` schedules, and that runs at the first request after it is due.

Nothing here may yield: another green thread would find the transaction open.
"""

import contextlib
import functools
import json
import marshal
import os
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from heatlite.simulator.settings import Knobs, Timings

Document = dict[str, Any]
Step = Callable[..., None]

_TABLES = (
    "objects (position INTEGER PRIMARY KEY AUTOINCREMENT, kind, id, document, UNIQUE (id, kind))",
    "steps (position INTEGER PRIMARY KEY, due, kind, id, name, arguments)",
    "usage (quota PRIMARY KEY, used)",
)
_INDEXES = {"kinds": "objects (kind)", "due": "steps (due)", "subjects": "steps (id)"}
_STEPS: dict[str, Step] = {}


def step(function: Step) -> Step:
    """Declare a `function(cloud, document, **arguments)` as a step that `CloudState.later` can schedule.

    Simulator files store the function's name, so it must not be renamed.
    """
    _STEPS[function.__name__] = function
    return function


def public(document: Document) -> Document:
    """Return a document without the simulator's own keys, which begin with an underscore."""
    return {key: value for key, value in document.items() if key[0] != "_"}


def updated(document: Document) -> float:
    return float(document["_updated" if "_updated" in document else "_created"])


@functools.lru_cache(maxsize=8192)
def timestamp(seconds: float, suffix: str = "Z") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S") + suffix


def _likeness(document: Document) -> bytes:
    """Return bytes that differ whenever the document does, several times as fast as JSON would.

    Later `marshal` formats than 2 depend on reference counts.
    """
    return marshal.dumps(document, 2)


class OverQuota(Exception):
    """Raised when an object would exceed a quota. Each service turns it into its own HTTP error."""

    def __init__(self, quota: str, asked: int, used: int, limit: int) -> None:
        self.quota, self.asked, self.used, self.limit = quota, asked, used, limit


class CloudState:
    """The state of one region of the simulated cloud, and the project and user who act on it now."""

    #: The kinds of object that only their own project sees. `Collection.private` adds to it.
    private: set[str] = set()

    def __init__(self, path: str | os.PathLike[str] | None, timings: Timings, knobs: Knobs) -> None:
        self.timings = timings
        self.knobs = knobs
        self.now = 0.0
        self.project_id = self.user_id = ""
        self.is_admin = False
        #: By kind and work, the messages with which the next pieces of work fail.
        self.failures: dict[tuple[str, str], list[str]] = {}
        self._held: dict[tuple[str, str], tuple[Document, bytes]] = {}
        self._is_providing = False
        self._lock = threading.Lock()
        if path is not None:
            # The file holds user data and passwords.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        self._database = sqlite3.connect(
            path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._run = self._database.execute
        # Of two processes that switch at once one is refused, and the switch holds for both.
        with contextlib.suppress(sqlite3.OperationalError):
            self._run("PRAGMA journal_mode = WAL")
        self._run("PRAGMA synchronous = NORMAL")
        # Each checkpoint waits for the disk, and every client waits with it.
        self._run("PRAGMA wal_autocheckpoint = 10000")
        with self.transaction(0):
            for table in _TABLES:
                self._run(f"CREATE TABLE IF NOT EXISTS {table}")
            for name, columns in _INDEXES.items():
                self._run(f"CREATE INDEX IF NOT EXISTS {name} ON {columns}")

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def transaction(self, now: float) -> Iterator[None]:
        """Open a transaction at the time `now`. Changed documents are saved at its end."""
        with self._lock:
            self._run("BEGIN IMMEDIATE")
            try:
                self.now = now
                yield
                self._save()
                self._run("COMMIT")
            finally:
                self._held.clear()
                self._database.rollback()

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Undo the block's changes if it raises, after which documents must be fetched again."""
        self._save()
        self._run("SAVEPOINT attempt")
        try:
            yield
        except Exception:
            self._held.clear()
            self._run("ROLLBACK TO attempt")
            raise
        finally:
            self._run("RELEASE attempt")

    @contextlib.contextmanager
    def providing(self) -> Iterator[None]:
        """Mark the objects added in the block as the operator's, which count against no quota."""
        self._is_providing = True
        try:
            yield
        finally:
            self._is_providing = False

    @contextlib.contextmanager
    def acting(self, token: Document | None) -> Iterator[None]:
        """Act as the token's project and user for the length of the block."""
        usual = self.project_id, self.user_id, self.is_admin
        if token:
            self.project_id, self.user_id = token.get("project_id", ""), token["user_id"]
            self.is_admin = any(role["name"] == "admin" for role in token.get("roles", ()))
        try:
            yield
        finally:
            self.project_id, self.user_id, self.is_admin = usual

    def shows(self, document: Document) -> bool:
        """Whether the project that is acting may see the document."""
        is_own = document.get("_project", self.project_id) == self.project_id
        return is_own or self.is_admin or any(map(document.get, ("shared", "router:external")))

    def add(self, kind: str, fields: Document, usage: dict[str, int] | None = None) -> Document:
        """Store a new document, charge its `usage` against the quotas, and return it."""
        document = {"id": str(uuid.uuid4()), **fields, "_kind": kind, "_created": self.now}
        if self._is_providing:
            document["_provided"] = True
        elif usage:
            self.charge(document, usage)
        if kind in self.private and not self._is_providing:
            document["_project"] = self.project_id
        text = json.dumps(document)
        row = (kind, document["id"], text)
        self._run("INSERT INTO objects (kind, id, document) VALUES (?, ?, ?)", row)
        return self._hold(kind, document["id"], text)

    def get(self, kind: str, object_id: str) -> Document | None:
        query = "SELECT document FROM objects WHERE id = ? AND kind = ?"
        row = self._run(query, (str(object_id), kind)).fetchone()
        return self._hold(kind, object_id, row[0]) if row else None

    def __getitem__(self, key: tuple[str, str]) -> Document:
        if (document := self.get(*key)) is None:
            raise KeyError(key)
        return document

    def named(self, kind: str, name_or_id: str) -> Document | None:
        """Return the object with that id, or else the oldest with that name, or None."""
        return self.get(kind, name_or_id) or next(iter(self.where(kind, "name", name_or_id)), None)

    def where(self, kind: str, key: str, value: str) -> list[Document]:
        """Return the objects of a kind whose `key` has that value, oldest first.

        The query uses an index that is made on first use.
        """
        self._save(kind)
        field, of_kind = f"json_extract(document, '$.{key}')", f"kind = '{kind}'"
        index = f"{kind}_by_{key}"
        self._run(f"CREATE INDEX IF NOT EXISTS {index} ON objects ({field}) WHERE {of_kind}")
        query = (
            f"SELECT id, document FROM objects INDEXED BY {index} WHERE {of_kind} AND {field} = ?"
        )
        return [self._hold(kind, *row) for row in self._run(query, (str(value),)).fetchall()]

    def scan(
        self, *kinds: str, newest_first: bool = False, after: int | None = None, holding: str = ""
    ) -> Iterator[Document]:
        """Return copies of the objects of those kinds, for reading only.

        `holding` is text that a document must contain somewhere.
        """
        self._save(*kinds)
        beyond, order, start = ("<", "DESC", 2**62) if newest_first else (">", "ASC", 0)
        rows = self._run(
            f"SELECT document FROM objects WHERE kind IN ({','.join('?' * len(kinds))}) "
            f"AND position {beyond} ? AND instr(document, ?) ORDER BY position {order}",
            (*kinds, after or start, json.dumps(holding)[1:-1]),
        )
        return (json.loads(text) for (text,) in rows.fetchall())

    def position(self, object_id: str) -> int | None:
        row = self._run("SELECT position FROM objects WHERE id = ?", (object_id,)).fetchone()
        return row[0] if row else None

    def remove(self, document: Document, remembered_as: str | None = None) -> None:
        """Remove a document and its pending steps.

        With `remembered_as`, keep it under that other kind.
        """
        self.charge(document, {})
        self.cancel(document)
        key = (document["_kind"], document["id"])
        self._held.pop(key, None)
        if remembered_as:
            document.update(_kind=remembered_as, _updated=self.now)
            query = "UPDATE objects SET kind = ?, document = ? WHERE kind = ? AND id = ?"
            self._run(query, (remembered_as, json.dumps(document), *key))
        else:
            self._run("DELETE FROM objects WHERE kind = ? AND id = ?", key)

    def used(self, quota: str) -> int:
        row = self._run("SELECT used FROM usage WHERE quota = ?", (quota,)).fetchone()
        return row[0] if row else 0

    def limit(self, quota: str) -> int:
        return self.knobs.quotas.get(quota, -1)

    def charge(self, document: Document, usage: dict[str, int]) -> None:
        """Set what the document counts against the quotas to `usage`, or raise `OverQuota`."""
        before = document.get("_usage", {})
        growth = {quota: usage.get(quota, 0) - before.get(quota, 0) for quota in usage | before}
        for quota, more in growth.items():
            if more > 0 and 0 <= self.limit(quota) < self.used(quota) + more:
                raise OverQuota(quota, more, self.used(quota), self.limit(quota))
        self._database.executemany(
            "INSERT INTO usage VALUES (?, ?) ON CONFLICT DO UPDATE SET used = used + excluded.used",
            growth.items(),
        )
        document["_usage"] = usage

    def failure(self, kind: str, work: str) -> str | None:
        """Take the message with which `Simulator.fail_next` asked this work to fail, or return None."""
        messages = self.failures.get((kind, work))
        return messages.pop(0) if messages else None

    def later(self, seconds: float, action: Step, document: Document, /, **arguments: Any) -> None:
        """Schedule a step on a document after some seconds, to run as the user who acts now.

        Removing the document cancels the step.
        """
        roles = [{"name": "admin"}] if self.is_admin else []
        arguments["_token"] = {
            "project_id": self.project_id,
            "user_id": self.user_id,
            "roles": roles,
        }
        row = (document["_kind"], document["id"], action.__name__, json.dumps(arguments))
        self._run("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?)", (self.now + seconds, *row))

    def cancel(self, document: Document) -> None:
        """Cancel the steps that are scheduled on a document."""
        self._run(
            "DELETE FROM steps WHERE id = ? AND kind = ?", (document["id"], document["_kind"])
        )

    def catch_up(self) -> None:
        """Run the steps that are due, each at its own time."""
        present = self.now
        query = "SELECT * FROM steps WHERE due <= ? ORDER BY due, position LIMIT 1"
        while row := self._run(query, (present,)).fetchone():
            position, self.now, kind, object_id, name, arguments = row
            self._run("DELETE FROM steps WHERE position = ?", (position,))
            given = json.loads(arguments)
            # An earlier release stored no token.
            with self.acting(given.pop("_token", None)):
                _STEPS[name](self, self[kind, object_id], **given)
            self._save()
            self._held.clear()
        self.now = present

    def _hold(self, kind: str, object_id: str, text: str) -> Document:
        if (kind, object_id) not in self._held:
            document = json.loads(text)
            self._held[kind, object_id] = (document, _likeness(document))
        return self._held[kind, object_id][0]

    def _save(self, *kinds: str) -> None:
        """Write the changed documents: those of these kinds, or else all."""
        for key, (document, saved) in self._held.items():
            if (not kinds or key[0] in kinds) and _likeness(document) != saved:
                document["_updated"] = self.now
                text = json.dumps(document)
                self._held[key] = (document, _likeness(document))
                self._run("UPDATE objects SET document = ? WHERE kind = ? AND id = ?", (text, *key))


@step
def change(cloud: CloudState, document: Document, **fields: Any) -> None:
    document.update(fields)


@step
def vanish(cloud: CloudState, document: Document) -> None:
    cloud.remove(document)
