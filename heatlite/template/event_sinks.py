"""Reads an environment's `event_sinks`: the Zaqar queues that are told of a stack's events."""

import re
from collections.abc import Iterator
from typing import Any

from heatlite.template.document import Map, locate
from heatlite.template.faults import Fault, Location

_SECTION = "event_sinks"
_QUEUE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_LEAST_TTL = 60


def read_event_sinks(source: Map, file: str, faults: list[Fault]) -> Iterator[dict[str, Any]]:
    """The valid sinks of one environment file. The others are added to `faults`."""
    sinks = source.get(_SECTION) or []
    if not isinstance(sinks, list):
        cause = f"the section {_SECTION} must be a list"
        faults.append(Fault(locate(source, Location(file), _SECTION), cause))
        return
    for index, sink in enumerate(sinks):
        if flaw := _flaw(sink):
            faults.append(Fault(locate(source, Location(file), _SECTION, index), flaw))
        else:
            yield dict(sink)


def _flaw(sink: Any) -> str | None:
    if not isinstance(sink, dict) or sink.get("type") != "zaqar-queue":
        return "an event sink is a map whose type is zaqar-queue"
    if unknown := [key for key in sink if key not in ("type", "target", "ttl")]:
        return f"an event sink has no key {unknown[0]!r}"
    if not (isinstance(target := sink.get("target"), str) and _QUEUE_NAME.fullmatch(target)):
        return "an event sink's target is a queue's name: up to 64 letters, digits and . _ -"
    if (ttl := sink.get("ttl")) is not None and not (type(ttl) is int and ttl >= _LEAST_TTL):
        return f"an event sink's ttl is a number of seconds, at least {_LEAST_TTL}"
    return None
