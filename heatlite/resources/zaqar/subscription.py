"""The resource types OS::Zaqar::Subscription and OS::Zaqar::MistralTrigger."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import Schema, is_known, prop
from heatlite.resources.mistral.api import Workflows
from heatlite.resources.unique_name import UniqueNameResource
from heatlite.resources.zaqar.api import Queues, Subscriptions
from heatlite.resources.zaqar.queue import ZaqarResource

#: Zaqar replaces this placeholder with the message.
_MESSAGE = {"notification": "$zaqar_message$"}
_RUN = ("workflow_id", "input", "params")


class _Common(Schema):
    """The properties that both subscription types have."""

    queue_name: str = prop("The queue.", refers=Queues, field=None)
    ttl: int = prop("Seconds for which it lasts.", default=220367260800, min=60, update=True)


class _OnQueue(ZaqarResource, UniqueNameResource):
    """The base of both subscription types, whose objects are reached through their queue."""

    collection = Subscriptions

    @property
    def objects(self) -> Any:
        # The queue's name is stored in clear, for a delete that has to run without the properties.
        queue = self.recall("queue") or self.host.data.setdefault("queue", self.props.queue_name)
        return self.cloud.collection(Subscriptions, queue)

    def marked_objects(self) -> None:
        """Return None: subscriptions can be listed only by queue, which may not be known yet."""


class Subscription(_OnQueue):
    """Sends a queue's messages on to a URL or an email address.

    The create fails if the queue has that subscriber already.
    """

    class Properties(_Common):
        subscriber: str = prop(
            "Where they go: an http, https, trust+http, trust+https or mailto URL.",
            pattern=r"((trust\+)?https?|mailto):.*",
            update=True,
        )
        options: dict[str, Any] | None = prop(
            "How they are sent.", default=None, update=True, shared=True
        )

    def claims(self) -> list[str]:
        """Tell the engine that a queue can have each subscriber only once."""
        if not is_known(subscriber := self.props.subscriber):
            return []
        # The URL may be a signed one, and a claim is stored and shown in clear.
        digest = hashlib.sha256(subscriber.encode()).hexdigest()[:12]
        return [f"the subscriber {digest} of queue {self.props.queue_name}"]

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether the subscriber now needs a trust, which Zaqar makes only for a new subscription."""
        if self.props.subscriber.startswith("trust+"):
            return False
        return not is_known(after.subscriber) or after.subscriber.startswith("trust+")


class MistralTrigger(_OnQueue):
    """Runs a workflow for each message of a queue.

    The workflow finds the message in its env as `notification`. A queue can have only one trigger.
    """

    class Properties(_Common):
        workflow_id: str = prop("The workflow.", refers=Workflows, update=True)
        input: dict[str, Any] = prop("Its input.", default={}, update=True)
        params: dict[str, Any] = prop("Its parameters, such as env.", default={}, update=True)

    def claims(self) -> list[str]:
        return [f"the Mistral trigger of queue {self.props.queue_name}"]

    def field_value(self, name: str, value: Any) -> Any:
        if name == "params":
            return value | {"env": value.get("env", {}) | _MESSAGE}
        return super().field_value(name, value)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return bool(sent == actual)

    def actual_fields(self) -> dict[str, Any]:
        record = self.record()
        run = json.loads(record["options"].get("post_data", "{}"))
        return record | {key: run.get(key) for key in _RUN}

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return all fields, since most of the properties share one option."""
        root = self.cloud.rest("workflow").base_url.removesuffix("/v2")
        options = {"post_data": json.dumps(super().fields(_RUN))}
        subscriber = f"trust+{root}/v2/executions"
        return {"subscriber": subscriber, "ttl": self.props.ttl, "options": options}
