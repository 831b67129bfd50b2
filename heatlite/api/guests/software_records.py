"""Stores a project's software configs and deployments, in the form that the API shows.

A deployment that a stack made holds its derived config, so both are created and deleted together.
The label of each document is the id of the config in it, if there is one.
"""

import functools
import hashlib
from collections.abc import Iterator
from typing import Any

from heatlite.errors import Refused
from heatlite.scheduler import wall_time
from heatlite.scheduler.sharing import maybe_yield
from heatlite.store.documents import Document
from heatlite.store.records import Row, Stack, timestamp
from heatlite.store.store import Store
from heatlite.template.faults import InvalidValue
from heatlite.template.values import measure

Record = dict[str, Any]
_CONFIG, _DEPLOYMENT = "software-config", "software-deployment"
#: Bytes in all the configs of one server, which it gets in one response.
_MOST_DEPLOYED = 64 * 2**20


class SoftwareRecords:
    """One project's software configs and deployments. A `kind` is "config" or "deployment"."""

    def __init__(self, store: Store, project: str) -> None:
        self._store = store
        self._project = project

    def get(self, kind: str, record_id: str) -> Record | None:
        return next((one.body for one in self._find(kind, id=self._key(record_id))), None)

    def put(self, kind: str, changes: Record) -> Record:
        """Add a record, or update the one that has the same id."""
        key, stamp = self._key(changes["id"]), timestamp(wall_time())
        if found := self._find(kind, id=key):
            [document] = found
            document.body |= {**changes, "updated_time": stamp}
        else:
            body = {**changes, "creation_time": stamp}
            server = self._key(body["server_id"]) if kind == "deployment" else ""
            document = Document(f"software-{kind}", key, body, self._project, server)
        document.label = _config_in(document).get("id", "")
        self._store.documents.put(document)
        return document.body

    def remove(self, kind: str, record_id: str) -> None:
        for document in self._find(kind, id=self._key(record_id)):
            self._store.documents.remove(document)

    def any_config(self, config_id: str) -> Record | None:
        """Return the config with this id, even if it is one that a deployment holds."""
        _label_old_documents(self._store, project=self._project)
        found = self._store.documents.each(project=self._project, label=config_id)
        return next(map(_config_in, found), None)

    def deployments(self, server_id: str | None = None) -> Iterator[Record]:
        wanted = {} if server_id is None else {"lookup": self._key(server_id)}
        found = self._store.documents.each(kind=_DEPLOYMENT, project=self._project, **wanted)
        return (one.body for one in found)

    def deployed_to(self, server_id: str) -> dict[str, Record]:
        """Return the configs that are deployed to a server, by deployment id."""

        @functools.cache
        def shared(config_id: str) -> Record | None:
            maybe_yield()
            return self.get("config", config_id)

        configs, size = {}, 0
        for one in self.deployments(server_id):
            if config := one.get("derived") or shared(one["config_id"]):
                configs[one["id"]] = config
                size += measure(config, _MOST_DEPLOYED)[0]
            if size > _MOST_DEPLOYED:
                raise Refused(
                    f"the configs of server {server_id} exceed the fixed limit of {_MOST_DEPLOYED} "
                    "bytes: delete some of its deployments"
                )
        return configs

    def check_deployable(self, server_id: str) -> None:
        """Refuse a server that polls Swift or Zaqar, since only its own stack writes there."""
        for root, row in self.holders(server_id):
            transport = row.properties.get("software_config_transport")
            if transport in ("POLL_TEMP_URL", "ZAQAR_MESSAGE"):
                raise InvalidValue(
                    f"server {server_id} uses {transport}, so it takes deployments only from "
                    f"its own stack, {root.name!r}",
                    "server",
                )

    def holders(self, physical_id: str) -> list[tuple[Stack, Row]]:
        """Return the project's resources that have this physical id, each with its root stack."""
        search = self._store.search
        return [
            (found[0], row)
            for row in search.rows(physical_id=physical_id)
            if (found := search.by_id(row.stack_id)) and found[0].project == self._project
        ]

    def _find(self, kind: str, **wanted: str) -> list[Document]:
        return self._store.documents.find(f"software-{kind}", project=self._project, **wanted)

    def _key(self, text: str) -> str:
        """Return the stored key for an id.

        It includes the project, because an adopted resource brings its own id, which must not reach
        another project's record.
        """
        return hashlib.sha256(f"{self._project}/{text}".encode(errors="replace")).hexdigest()


def page_of_configs(
    store: Store, after: str, limit: int | None, **wanted: str
) -> Iterator[tuple[str, Record]]:
    """Yield configs in the order of their ids, each after its project. `wanted` may name one."""
    _label_old_documents(store, **wanted)
    for document in store.documents.listed(after, limit, **wanted):
        if config := _config_in(document):
            yield document.project, config


def _config_in(document: Document) -> Record:
    return document.body if document.kind == _CONFIG else document.body.get("derived") or {}


def _label_old_documents(store: Store, **wanted: str) -> None:
    """Finish the migration of an earlier release's documents, which needs the key."""
    for document in store.documents.each(label=None, **wanted):
        store.documents.set_label(document, _config_in(document).get("id", ""))
