"""The resource types OS::Zaqar::Queue and OS::Zaqar::SignedQueueURL."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

from heatlite.plugin import (
    HeatResource,
    Impact,
    InvalidValue,
    Resource,
    RestResource,
    Schema,
    attribute,
    entries_drift,
    is_known,
    patiently,
    prop,
)
from heatlite.resources.claims import KeepsClaims
from heatlite.resources.zaqar.api import Queues
from heatlite.scheduler import Task, wall_time

_SIGNED = ("signature", "expires", "paths", "methods", "project")


class ZaqarResource(RestResource):
    """The base of the types for Zaqar's queues and subscriptions."""

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call, and repeat an update after a lost reply: the collection reads first."""
        return patiently(call, looks_first=bool(self.physical_id))


class Queue(ZaqarResource, KeepsClaims):
    """A message queue. Deleting it erases its messages.

    The queue is made at once, and the create fails if it exists already.
    """

    collection, loss = Queues, Impact.ERASES
    attributes_altered_by = {"queue_id": (), "href": ()}

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None, max=64)
        metadata: dict[str, Any] | None = prop(
            "Its settings, and any other data.", default=None, update=True, shared=True
        )

    @attribute("queue_id", "string")
    def queue_id(self) -> str:
        """Its name."""
        return str(self.physical_id)

    @attribute("href", "string")
    def href(self) -> str:
        """Its URL."""
        root = self.cloud.rest("message").base_url.removesuffix("/v2")
        return f"{root}/v2/queues/{quote(self.physical_id)}"

    def claims(self) -> list[str]:
        """Tell the engine that only one queue can have the name."""
        return [f"the queue {name}"] if is_known(name := self.props.name) and name else []

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to free the name for a replacement, since that would erase the queue's messages."""
        if self.exists():
            return "keep it with --moves, or remove it in one update and add it in the next"
        return None

    def drift(self) -> dict[str, Any]:
        """Compare the metadata, ignoring Zaqar's defaults, whose names begin with an underscore."""
        own, actual = self.props.metadata or {}, self.record()["metadata"]
        found = entries_drift(own, {k: v for k, v in actual.items() if k in own or k[:1] != "_"})
        return {"metadata": found} if found else {}

    def handle_import(self, in_heat: HeatResource) -> None:
        # Heat leaves it to the first message to make the queue.
        if not self.exists():
            self.objects.create({"name": self.physical_id, "metadata": self.props.metadata or {}})


def _signed(name: str, kind: str, description: str, **options: Any) -> Any:
    """Declare an attribute that is a stored part of Zaqar's reply."""

    def read(self: Resource) -> Any:
        return self.recall(name)

    read.__doc__ = description
    return attribute(name, kind, **options)(read)


class SignedQueueURL(Resource):
    """A signature that lets those without a login use a queue.

    `signature` and `query_str` are secrets. They cannot be revoked, and stay valid after a delete
    until they expire.
    """

    service, resumable = "message", True

    class Properties(Schema):
        queue: str = prop("The queue's name.", refers=Queues, constraint=False)
        paths: list[Any] | None = prop("Of messages, subscriptions and claims.", default=None)
        methods: list[str] | None = prop(
            "The HTTP methods that it allows. By default GET.", default=None
        )
        ttl: int | None = prop("Seconds for which it is valid. By default a day.", default=None)

    signature = _signed("signature", "string", "The signature.", secret=True)
    expires = _signed("expires", "string", "When it expires.")
    paths = _signed("paths", "list", "The paths that it opens.")
    methods = _signed("methods", "list", "The methods that it allows.")
    project = _signed("project", "string", "The id of the queue's project.")

    @attribute("query_str", "string", secret=True)
    def query_str(self) -> str:
        """The signature and the other attributes, as the query of a URL."""
        query = {key: self.recall(key) for key in ("signature", "expires")}
        query |= {key: ",".join(self.recall(key)) for key in ("paths", "methods")}
        query |= {"project_id": self.recall("project"), "queue_name": self.props.queue}
        return urlencode(query)

    def validate(self) -> None:
        allowed = {
            "methods": ("GET", "DELETE", "PATCH", "POST", "PUT"),
            "paths": ("messages", "subscriptions", "claims"),
        }
        for name, choices in allowed.items():
            if is_known(given := getattr(self.props, name)) and not all(
                one in choices for one in given or ()
            ):
                raise InvalidValue(f"{name} may hold only {', '.join(choices)}", name)

    def handle_create(self) -> None:
        props = self.props
        body = {key: value for key in ("paths", "methods") if (value := getattr(props, key))}
        if props.ttl is not None:
            end = datetime.fromtimestamp(wall_time() + props.ttl, UTC)
            body["expires"] = end.strftime("%Y-%m-%dT%H:%M:%S")
        queues = self.cloud.collection(Queues)
        self._keep(queues.request("POST", props.queue, "share", body=body, repeatable=True).get)
        self.physical_id = self.physical_name

    def handle_import(self, in_heat: HeatResource) -> None:
        self._keep(in_heat.attribute)

    def handle_adopt(self) -> None:
        if not self.recall("signature"):
            raise InvalidValue("Zaqar keeps no signatures, so there is none to take over")

    def _keep(self, read: Callable[[str], Any]) -> None:
        for name in _SIGNED:
            self.remember(name, read(name), secret=name == "signature")
