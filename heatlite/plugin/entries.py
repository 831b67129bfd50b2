"""Updates and compares lists and maps that others may add to, such as tags, metadata and routes.

A resource owns only the entries that it put there. An update leaves the rest alone, drift reports
them, and only a repair removes them.
"""

import json
from collections.abc import Callable
from typing import Any

from heatlite.plugin.drift import Difference
from heatlite.plugin.resource import SENT_ENTRIES, Resource

#: Whether what was sent, the first argument, is what the cloud has.
Agrees = Callable[[Any, Any], bool]
#: By property: the entries that others had added before an update listed them. A rollback leaves those.
_INHERITED = "heatlite:inherited"
_NOTHING: tuple[Any, ...] = (None, "", [], {})


def agrees(sent: Any, actual: Any) -> bool:
    """Return whether the cloud's value still matches the value that was sent.

    The comparison is lenient: a cloud adds keys to maps, reorders lists, reads numbers and booleans
    out of text, and has more than one way to say "nothing".
    """
    if isinstance(sent, dict) and isinstance(actual, dict):
        return all(agrees(value, actual.get(key)) for key, value in sent.items())
    if isinstance(sent, list) and isinstance(actual, list):
        return len(sent) == len(actual) and all(any(agrees(s, a) for a in actual) for s in sent)
    if isinstance(sent, str) and isinstance(actual, int | float):
        return sent.lower() == str(actual).lower()
    return actual == sent or (actual in _NOTHING and sent in _NOTHING)


def merged_entries(
    resource: Resource, name: str, actual: Any, before: Any, wanted: Any, same: Agrees = agrees
) -> Any:
    """Return the list or map to send when the property `name` changes from `before` to `wanted`,
    keeping the entries that others have added.

    Call this before sending the update. It stores which entries are the resource's own, so that a
    rollback or a later update removes them even if this update fails.
    """
    notes = resource.host.notes.setdefault(SENT_ENTRIES, {})
    sent = notes.setdefault(name, [])
    inherited = resource.host.notes.get(_INHERITED, {}).get(name, [])
    new = [one for one in wanted if one not in sent and one not in (before or ())]
    if not resource.host.going_back:
        # Entries that were inherited in an update that did not complete are still others'.
        theirs = [one for one in inherited if one not in (before or ())]
        theirs += [one for one in new if any(same(one, other) for other in actual or ())]
        if theirs != inherited:
            resource.host.notes.setdefault(_INHERITED, {})[name] = theirs
    if new:
        sent += new
        resource.host.save()
    if name in resource.repairing:
        return wanted
    spared = inherited if resource.host.going_back else ()
    own = [*(one for one in (*(before or ()), *sent) if one not in spared), *wanted]
    if isinstance(wanted, dict):
        return {key: value for key, value in (actual or {}).items() if key not in own} | wanted
    return [*wanted, *(one for one in actual or () if not any(same(x, one) for x in own))]


def entries_drift(
    wanted: Any, actual: Any, same: Agrees = agrees, shown: Any = None
) -> Difference | None:
    """Return how a list or map differs from `wanted`, or None.

    If the template writes entries differently from the cloud, `shown` is `actual` in the template's
    notation, entry for entry.
    """
    actual = actual or type(wanted)()
    shown = actual if shown is None else shown
    if isinstance(wanted, dict):
        added = [f"the key {key!r}" for key in actual if key not in wanted]
        has_all = all(key in actual and same(value, actual[key]) for key, value in wanted.items())
    else:
        pairs = zip(actual, shown, strict=True)
        added = [json.dumps(it) for one, it in pairs if not any(same(x, one) for x in wanted)]
        has_all = all(any(same(one, other) for other in actual) for one in wanted)
    return None if has_all and not added else Difference(shown, additions=tuple(added))
