"""Creates a cloud object exactly once, even if the process or the connection dies during the request.

Each create request carries a new marker: a unique label that stays on the object, such as a tag. If
the reply is lost, the plugin's `find` looks for that marker before another request is sent.

A resource stores an "intent" for each object that it makes, under a key, in `host.intents`. That is
`{"id": ..., "open": [attempt, ...]}`. An attempt holds one request's marker and time. It is
committed before the request is sent, and stays open until the outcome is known. It is "expired" once
the create has failed and a last search has found nothing.
"""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator
from typing import Any

from heatlite.cloud.dates import parse_date
from heatlite.cloud.errors import CloudError, NotFound, OutcomeUnknown
from heatlite.cloud.marker import Marker
from heatlite.errors import HeatliteError
from heatlite.plugin.host import Host, R
from heatlite.scheduler import Cancelled, TaskRunner, now, sleep
from heatlite.scheduler.green import wall_time

#: The key of the object whose id is the resource's own.
MAIN = "main"
Find = Callable[[Marker, str], str | None]
_MOST_ATTEMPTS = 6
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 3.0
#: A 504 means that the service has the request and is slow. By default this makes a minute, which
#: is how long a service waits for its own back end (`rpc_response_timeout`).
_LONGER_AFTER_504 = 3
#: Seconds after a request within which its object is dated. It allows for the cloud's clock.
_DATED_WITHIN = 300


def once(host: Host[R], key: str, create: Callable[[Marker], str], find: Find) -> str:
    """Return the id of the object under `key`, calling `create` only if no earlier attempt made it."""
    intent = host.intents.setdefault(key, {"id": None, "open": []})
    if key == MAIN and host.physical_id is not None:
        return host.physical_id
    attempts = 0
    while intent["id"] is None and not _recover(host, key, find):
        marker = Marker.new(host.root_stack_name, host.path, host.root_stack_id)
        attempt = {"marker": dataclasses.asdict(marker), "at": wall_time()}
        intent["open"].append(attempt)
        host.save()
        try:
            made = create(marker)
        except OutcomeUnknown as error:
            attempt.update(at=wall_time(), timed_out=error.status == 504)
            if error.in_outage:
                TaskRunner(sleep, _LONGEST_PAUSE)()
                continue
            attempts += 1
            if attempts == _MOST_ATTEMPTS and not _last_search(host, key, find):
                raise
        except (CloudError, Cancelled) as error:
            # The request was refused, or was withdrawn before it was sent.
            intent["open"].remove(attempt)
            is_refused = isinstance(error, CloudError) and not error.transient
            if not (is_refused and _last_search(host, key, find)):
                raise
        else:
            _settle(host, key, attempt, made)
    return str(intent["id"])


def may_have_made(host: Host[R], marker: Marker, created_at: str | None) -> bool:
    """Whether the unanswered request with that marker can be what made an object of that date."""
    attempt = _open_attempt(host, marker)
    if attempt is None or attempt.get("expired"):
        return False
    latest = attempt["at"] + _DATED_WITHIN
    # The date counts only after `latest`, so that a wrong clock does no harm to a prompt retry.
    if wall_time() > latest and (date := parse_date(created_at)) is not None:
        return bool(date <= latest)
    return True


def check_undated(host: Host[R], marker: Marker, noun: str, object_id: str) -> None:
    """Raise if an object with neither marker nor date is found so long after the request that
    somebody may have made it by hand. This raises once, and the object is then left alone."""
    attempt = _open_attempt(host, marker)
    if attempt and wall_time() > attempt["at"] + _DATED_WITHIN:
        attempt["expired"] = True
        host.save()
        raise HeatliteError(
            f"cannot tell if the {noun} {object_id} comes from an interrupted create or is "
            f"somebody's own. If it is the stack's, delete it, or apply with the move "
            f"{json.dumps(host.path)}: {{id: {json.dumps(object_id)}}}. Otherwise just try again"
        )


def _open_attempt(host: Host[R], marker: Marker) -> dict[str, Any] | None:
    attempts = (one for intent in host.intents.values() for one in intent["open"])
    return next((one for one in attempts if one["marker"]["attempt"] == marker.attempt), None)


def checked_id(value: object) -> str:
    """Return an object's id, or raise if it is no string.

    Another type would fail the commit, which also holds the ids of other resources.
    """
    if not isinstance(value, str):
        raise HeatliteError(f"an object's id must be a string, not {type(value).__name__}")
    return value


def sweep(host: Host[R], find: Find) -> Iterator[tuple[str, str]]:
    """Find the objects whose create request got no reply, and store their ids.

    Yields the key and id of each duplicate: an object that appeared after another object had been made
    in its place. The caller deletes those.
    """
    for key, intent in list(host.intents.items()):
        if intent["id"] is None:
            _recover(host, key, find)
    for key, attempt, found in _late_successes(host, find):
        # Where the name is the id, a late request reaches the same object.
        if found != host.intents[key]["id"]:
            yield key, found
        host.intents[key]["open"].remove(attempt)


def duplicates(host: Host[R], find: Find) -> list[str]:
    """Return the ids of the duplicates that `sweep` would yield, without changing anything."""
    return [one for key, _, one in _late_successes(host, find) if one != host.intents[key]["id"]]


def _late_successes(host: Host[R], find: Find) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the key, attempt and object id of each abandoned request that took effect after all."""
    for key, intent in list(host.intents.items()):
        for attempt in list(intent["open"]) if intent["id"] is not None else ():
            if found := _search(find, attempt, key):
                yield key, attempt, found


def _recover(host: Host[R], key: str, find: Find) -> bool:
    """Search for the object of an unanswered create, for as long as its request may still arrive."""
    attempts = host.intents[key]["open"]
    if not attempts:
        return False
    # A time in the future means that the clock was set back, so the request counts as sent now.
    sent = attempts[-1]["at"] = min(attempts[-1]["at"], wall_time())
    search_time = host.cloud.settings.marker_patience
    if attempts[-1].get("timed_out"):
        search_time *= _LONGER_AFTER_504
    deadline = now() + sent + search_time - wall_time()
    pause = _FIRST_PAUSE
    while True:
        time_left = deadline - now()
        for attempt in attempts:
            if found := _search(find, attempt, key):
                _settle(host, key, attempt, found)
                return True
        if time_left <= 0:
            return False
        TaskRunner(sleep, min(pause, time_left))()
        pause = min(pause * 2, _LONGEST_PAUSE)


def _last_search(host: Host[R], key: str, find: Find) -> bool:
    """Before a create fails, search once more for its unanswered requests, or else expire them."""
    if attempts := host.intents[key]["open"]:
        with contextlib.suppress(CloudError):
            if _recover(host, key, find):
                return True
            for attempt in attempts:
                attempt["expired"] = True
            host.save()
    return False


def _search(find: Find, attempt: dict[str, Any], key: str) -> str | None:
    try:
        return find(Marker(**attempt["marker"]), key)
    except NotFound:
        # The parent is gone, and with it whatever the request made.
        return None


def _settle(host: Host[R], key: str, attempt: dict[str, Any], object_id: str) -> None:
    """Close the attempt, and store the id of the object that it made."""
    checked_id(object_id)
    host.intents[key]["open"].remove(attempt)
    host.intents[key]["id"] = object_id
    if key == MAIN:
        host.physical_id = object_id
    host.save()
