"""The REST clients for Zaqar's queues and subscriptions, which its resource types use."""

from collections.abc import Mapping
from typing import Any

from heatlite.plugin import CloudError, InMetadata, NotFound, RestCollection


class _Zaqar(RestCollection):
    """The base of the clients for Zaqar's objects."""

    service, key, list_has_details = "message", None, False


class Queues(_Zaqar):
    noun, path, id_key, filters = "queue", "/v2/queues", "name", ("name",)
    constraint, marker = "zaqar.queue", InMetadata("name")

    def matching(self, **filters: Any) -> list[dict[str, Any]]:
        # The filter takes a part of a name too.
        found = map(self.normalised, self.listed(detailed="true", **filters))
        return [one for one in found if one["name"] == filters.get("name", one["name"])]

    def fetch(self, object_id: str) -> dict[str, Any]:
        """Find the queue in a list, since a direct read succeeds even if it does not exist."""
        for one in self.matching(name=object_id):
            return one
        raise NotFound(f"there is no queue {object_id!r}")

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        # Zaqar would report success, and the stack would later delete another's messages.
        if self.get(name := fields["name"]):
            raise CloudError(f"a queue named {name!r} exists already")
        self.request("PUT", name, body=fields["metadata"])
        return {"id": name}

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        old, new = self.fetch(object_id)["metadata"], fields["metadata"]
        patch = [
            {"op": "add", "path": _pointer(key), "value": value}
            for key, value in new.items()
            if key not in old or old[key] != value
        ]
        patch += [{"op": "remove", "path": _pointer(key)} for key in old if key not in new]
        if patch:
            headers = {"Content-Type": "application/openstack-messaging-v2.0-json-patch"}
            self.request("PATCH", object_id, body=patch, headers=headers)


def _pointer(key: str) -> str:
    return "/metadata/" + key.replace("~", "~0").replace("/", "~1")


class Subscriptions(_Zaqar):
    noun, path, filters = "subscription", "/v2/queues/{}/subscriptions", ()
    marker = InMetadata(field="options")

    def normalised(self, record: dict[str, Any]) -> dict[str, Any]:
        """Drop the age, and the trust that Zaqar keeps among the options."""
        options = {k: v for k, v in (record.get("options") or {}).items() if k != "trust_id"}
        return {k: v for k, v in record.items() if k != "age"} | {"options": options}

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        # Zaqar would return the existing subscription's id, unless that has been confirmed.
        if duplicates := self.matching(subscriber=fields["subscriber"]):
            raise CloudError(f"the queue has that subscriber already, as {duplicates[0]['id']}")
        return {"id": self.request("POST", body=fields)["subscription_id"]}

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Send only what changes, since Zaqar treats a repeated subscriber as a duplicate."""
        old, new = self.request("GET", object_id), dict(fields)
        if "options" in new and (trust := (old.get("options") or {}).get("trust_id")):
            new["options"] = new["options"] | {"trust_id": trust}
        if changes := {key: value for key, value in new.items() if old.get(key) != value}:
            self.request("PATCH", object_id, body=changes)
