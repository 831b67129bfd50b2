"""Formats drift (changes made to cloud objects outside heatlite) as text, for `drift`, `plan` and
`apply`.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.engine import Drift
from heatlite.template.diff import shown

#: The most characters of an expected and an actual value, together, that are shown in full.
_READABLE = 120


def as_lines(found: Iterable[Drift]) -> Iterator[str]:
    for one in found:
        fate = "deleted" if one.deleted else "changed"
        planned = f", and this plan {one.planned}" if one.planned else ""
        yield f"{one.path} ({one.type} {one.physical_id}) was {fate}{planned}"
        for name, sides in one.properties.items():
            expected, actual = _without_shared(*sides)
            yield f"    {name}: expected {expected}, found {actual}"
            yield from (f"        added: {what}" for what in one.additions.get(name, ()))
            if name in one.obstacles:
                yield f"        cannot be repaired: {one.obstacles[name]}"


def _without_shared(expected: str, actual: str) -> tuple[str, str]:
    """Two long lists or maps, with a count in place of the entries that both have."""
    try:
        one, other = json.loads(expected), json.loads(actual)
    except ValueError:
        return expected, actual
    is_long = len(expected + actual) > _READABLE
    if not (is_long and isinstance(one, list | dict) and type(one) is type(other)):
        return expected, actual
    kind = type(one)
    one, other = ([*side.items()] if isinstance(side, dict) else side for side in (one, other))
    shared = [entry for entry in one if entry in other]
    rests = [[entry for entry in side if entry not in shared] for side in (one, other)]
    if not (shared and any(rests)):
        return expected, actual

    def written(rest: list[Any]) -> str:
        text = shown(kind(rest))
        return f"{text[0]}({len(shared)} unchanged){', ' * bool(rest)}{text[1:]}"

    return written(rests[0]), written(rests[1])


def is_repairable(found: Iterable[Drift]) -> bool:
    """Whether `--repair` would put any of it right."""
    return any(one.deleted or one.properties.keys() - one.obstacles.keys() for one in found)


def before_plan(found: list[Drift], repairs: bool) -> list[str]:
    """Return the lines with which `plan` and `apply` show what they found in the cloud."""
    left = [one for one in found if not one.planned]
    hint = [
        f"{'This' if left == found else 'The other'} drift is left as it is: --repair undoes it."
    ]
    lines = ["Changed outside heatlite:", *(f"  {line}" for line in as_lines(found))]
    return lines + (hint if is_repairable(left) and not repairs else []) if found else []
