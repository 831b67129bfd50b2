"""The REST clients for Barbican's secrets, containers and orders.

An object's id is its URL, which is what other services ask for.
"""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import ByFields, RestCollection, Status

Record = dict[str, Any]


def _uuid(reference: str) -> str:
    """Return the id at the end of a URL. The rest is dropped, so that no token goes to a host that
    a template names.
    """
    return reference.rstrip("/").rpartition("/")[2] if "://" in reference else reference


class _Barbican(RestCollection):
    """The base of Barbican's collections, whose methods take a URL or a bare id."""

    service, key = "key-manager", None
    #: After a lost reply an object is found by its name, since it has no field for a marker.
    marker = ByFields("name")
    status = Status(ready={"ACTIVE"}, busy={"PENDING"})
    list_has_details = False
    #: The filter that narrows a list to a name, and to others like it.
    name_filter = "name"

    def request(self, method: str, *parts: str, **options: Any) -> Any:
        return super().request(method, *map(_uuid, parts), **options)

    def find(self, name_or_id: str, *, may_invent: bool = True) -> Record:
        return super().find(_uuid(name_or_id), may_invent=may_invent)

    def matching(self, **filters: Any) -> list[Record]:
        # Barbican reads some characters of a filter as a pattern or an escape.
        name = filters.get("name", "")
        query = {self.name_filter: name} if re.fullmatch(r"[\w .-]+", name, re.ASCII) else {}
        found = map(self.normalised, self.listed(limit=100, **query))
        return [one for one in found if filters.items() <= one.items()]

    def named(self, name: str) -> Iterable[Record]:
        return self.matching(name=name)

    def normalised(self, record: Record) -> Record:
        return super().normalised(record) | {"user_id": record.get("creator_id")}


class Secrets(_Barbican):
    path, id_key, noun, constraint = "/v1/secrets", "secret_ref", "secret", "barbican.secret"

    def content(self, reference: str) -> bytes | None:
        """The payload, or None if the secret has none yet."""
        if not (types := self.show(reference).get("content_types")):
            return None
        accept = {"Accept": types["default"]}
        return bytes(self.request("GET", reference, "payload", headers=accept, as_bytes=True))

    def text(self, reference: str) -> str | None:
        """The payload as text: in base64, if it is not UTF-8."""
        if (content := self.content(reference)) is None:
            return None
        try:
            return content.decode()
        except UnicodeDecodeError:
            return base64.b64encode(content).decode()


class SecretContainers(_Barbican):
    path, id_key = "/v1/containers", "container_ref"
    noun, constraint = "secret container", "barbican.container"

    def members(self, reference: str) -> dict[str, str]:
        """The URL of each of its secrets, by its name in the container."""
        return {one.get("name"): one["secret_ref"] for one in self.show(reference)["secret_refs"]}


class Orders(_Barbican):
    path, id_key, noun, name_filter = "/v1/orders", "order_ref", "order", "meta"

    def create(self, fields: Mapping[str, Any]) -> Record:
        meta = dict(fields)
        return super().create({"type": meta.pop("type"), "meta": meta})

    def normalised(self, record: Record) -> Record:
        # Barbican gives the passphrase back in clear, under whichever name it was sent.
        sent = record.get("meta") or {}
        meta = {k: v for k, v in sent.items() if k not in ("passphrase", "pass_phrase")}
        return super().normalised(record) | {"meta": meta, "name": meta.get("name")}

    def explain(self, reading: Record) -> str | None:
        return reading.get("error_reason")
