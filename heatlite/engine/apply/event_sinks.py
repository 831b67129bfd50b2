"""Implements the environment's `event_sinks`: posts an operation's events to Zaqar queues.

Events are read back from the store, so a queue gets only those that have been committed.
"""

import uuid
from datetime import UTC, datetime
from typing import Any

from heatlite.cloud import messaging
from heatlite.cloud.cloud import Cloud
from heatlite.engine.apply.journal import Journal
from heatlite.errors import HeatliteError
from heatlite.scheduler import green
from heatlite.store.records import Event

#: With the longest reasons, this many fit Zaqar's default limit on a request.
_BATCH = 10
#: Seconds for one request. An outage of Zaqar must not hold up the stack.
_REQUEST_TIMEOUT = 15


class EventSinks:
    """Sends committed events to the stack's queues, in order.

    A queue that fails gets no more events. Call `send` at the end, which waits for any sending in the
    background.
    """

    def __init__(self, cloud: Cloud, journal: Journal) -> None:
        self._cloud, self._journal, self._root = cloud, journal, journal.tree.root
        self._last_sent: int | None = None
        self._events_seen = 0
        self._failed: set[str] = set()
        self._turn, self._is_sending = green.semaphore(), False

    def send_in_background(self) -> None:
        committed = self._journal.events_committed
        if self._root.event_sinks and committed > self._events_seen and not self._is_sending:
            self._is_sending, self._events_seen = True, committed
            green.spawn(self.send)

    def send(self) -> None:
        """Send every committed event that has not been sent yet. This blocks the green thread."""
        if not (self._root.event_sinks and (store := self._journal.store)):
            return
        with self._turn:
            try:
                while events := store.search.events(
                    self._root.id, after=self._last_sent, limit=_BATCH, epoch=[self._root.epoch]
                ):
                    for sink in self._root.event_sinks:
                        self._post(sink, events)
                    self._last_sent = events[-1].id
            except HeatliteError as error:
                self._journal.observer.warn(f"cannot read the events for event_sinks: {error}")
            self._is_sending = False

    def _post(self, sink: dict[str, Any], events: list[Event]) -> None:
        if (name := sink["target"]) in self._failed:
            return
        try:
            with green.time_limit(_REQUEST_TIMEOUT):
                queue = messaging.MessageQueue(self._cloud.rest(messaging.SERVICE), name)
                queue.post([_message(x) for x in events], sink.get("ttl") or messaging.DEFAULT_TTL)
        except (HeatliteError, TimeoutError) as error:
            self._failed.add(name)
            self._journal.observer.warn(f"queue {name!r} misses events of this operation: {error}")


def _message(event: Event) -> dict[str, Any]:
    """An event in the form that Heat sends."""
    return {
        "id": str(uuid.uuid5(uuid.UUID(event.stack_id), str(event.id))),
        "timestamp": datetime.fromtimestamp(event.time, UTC).replace(tzinfo=None).isoformat(),
        "type": "os.heat.event",
        "version": "0.1",
        "payload": {
            "stack_id": event.stack_id,
            "resource_name": event.name,
            "resource_type": event.type,
            "physical_resource_id": event.physical_id,
            "resource_action": event.action,
            "resource_status": event.status,
            "resource_status_reason": event.reason,
            "resource_properties": None,
            "version": "0.1",
        },
    }
