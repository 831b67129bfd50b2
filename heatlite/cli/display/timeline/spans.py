"""Turns a stack's events into the data that `heatlite timeline` draws, one timeline for each operation.

A timeline has a lane for each resource, with a span for each action on it. It also has the critical
path: the chain of dependent steps that decided how long the operation took.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from heatlite.engine import Address
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS, Event

HOOK = "HOOK"
_INTERRUPTED = "It was interrupted, at some time after its last event."
_PAUSED = re.compile(r"[A-Z]+ paused until Hook \S+ is cleared")
_CLEARED = re.compile(r"Hook \S+ is cleared")


@dataclass(eq=False, slots=True)
class Span:
    """One action on a resource, or its pause at a hook. Times count from the operation's start."""

    path: str
    action: str
    start: float
    end: float
    status: str = IN_PROGRESS
    reason: str = ""
    #: The span whose end let this one start. For a nested stack, the last of its resources to end.
    waited_for: "Span | None" = field(default=None, repr=False)
    critical: bool = False

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(eq=False, slots=True)
class Lane:
    """One resource's row in the timeline.

    A resource that only holds others, as a group does in a clean-up, has no spans.
    """

    path: str
    name: str
    type: str = ""
    spans: list[Span] = field(default_factory=list)
    children: list["Lane"] = field(default_factory=list)

    def descendants(self, depth: int = 0) -> Iterator[tuple[int, "Lane"]]:
        for child in self.children:
            yield depth, child
            yield from child.descendants(depth + 1)


class Timeline:
    """The resources of one operation, and when each was at work.

    `now` is the time, if the operation may still be running.
    """

    def __init__(self, events: list[Event], now: float | None) -> None:
        self.number = events[0].epoch
        self.began = events[0].time
        self.seconds = max(event.time for event in events) - self.began
        own = [event for event in events if not event.path]
        # An operation that handles signals leaves the stack's own state alone.
        self.action = own[-1].action if own else "SIGNAL"
        self.status = own[-1].status if own else COMPLETE
        self.reason = own[-1].reason if own else ""
        #: Whether the operation's first events have been pruned from the store.
        self.partial = bool(own) and not (own[0] is events[0] and own[0].status == IN_PROGRESS)
        self.root = Lane("", "")
        self._lanes = {"": self.root}
        self._open: dict[tuple[str, str], Span] = {}
        self._reached: dict[str | None, Span | None] = {}
        self._ended: list[Span] = []
        for event in events:
            if event.path and event.action != "SIGNAL":
                self._record(event)
        if self._open or self.status == IN_PROGRESS:
            self._close(now)
        #: The spans of the critical path, in the order in which they ended.
        self.critical_path = self._trace() if any(e.waited_for is not None for e in events) else []

    @property
    def state(self) -> str:
        return f"{self.action}_{self.status}"

    def _record(self, event: Event) -> None:
        """Open, extend or end the span that a resource's event belongs to."""
        action, status = event.action, event.status
        if _PAUSED.fullmatch(event.reason):
            action, status = HOOK, IN_PROGRESS
        elif _CLEARED.fullmatch(event.reason):
            action, status = HOOK, COMPLETE
        key, time = (event.path, action), max(event.time - self.began, 0)
        awaited = self._reached.get(event.waited_for)
        if key not in self._open:
            if status == COMPLETE and event.reason != "state changed":
                # The event is only a remark. Waiting for this resource was waiting for what it awaited.
                self._reached.setdefault(event.path, awaited)
                return
            self._open[key] = Span(event.path, action, time, time, waited_for=awaited)
            lane = self._lane(event.path)
            lane.type = event.type
            lane.spans.append(self._open[key])
        span = self._open[key]
        if event.reason != "state changed" and (status == FAILED or not span.reason):
            span.reason = event.reason
        if status != IN_PROGRESS:
            span.end, span.status = max(time, span.start), status
            if event.waited_for != event.path:
                span.waited_for = awaited
            self._reached[event.path] = span
            self._ended.append(self._open.pop(key))

    def _close(self, now: float | None) -> None:
        """End the spans that are still open: at `now`, or at the last event if the run has died."""
        if now is not None:
            self.seconds = max(self.seconds, now - self.began)
        if self.status != FAILED:
            self.status, self.reason = (FAILED, _INTERRUPTED) if now is None else (IN_PROGRESS, "")
        for span in self._open.values():
            span.end = self.seconds

    def _lane(self, path: str) -> Lane:
        if path not in self._lanes:
            address = Address.parse(path)
            self._lanes[path] = Lane(path, address[-1])
            self._lane(str(address.parent)).children.append(self._lanes[path])
        return self._lanes[path]

    def _trace(self) -> list[Span]:
        """Mark and return the critical path, by following `waited_for` back from the last span."""
        # Of the work that never ended, the last to begin is the innermost.
        span = next(itertools.chain(reversed(self._open.values()), reversed(self._ended)), None)
        steps = []
        while span is not None:
            span.critical = True
            steps.append(span)
            span = span.waited_for
        return steps[::-1]


def timelines(events: Iterable[Event], now: float | None) -> list[Timeline]:
    """Return a timeline for each operation, oldest first.

    The events of one operation share an epoch, a number that grows with each operation on the stack.
    """
    groups = [list(own) for _, own in itertools.groupby(events, lambda event: event.epoch)]
    # Marking a resource unhealthy takes an epoch too, but is no operation.
    runs = [own for own in groups if not all(one.path and one.action == "CHECK" for one in own)]
    return [Timeline(own, now if own is groups[-1] else None) for own in runs]
