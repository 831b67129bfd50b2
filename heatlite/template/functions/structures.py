"""The intrinsic functions that build lists and maps.

An unknown item leaves the rest of the result known where it can.
"""

import itertools
import json
import math
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import (
    Function,
    all_of,
    expect,
    expect_written,
    index,
    known,
    listed,
    mapped,
    only_keys,
    unpack,
)
from heatlite.template.values import Unknown, describe, measure
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

#: From this HOT version on, `repeat` takes `permutations: false`, which zips its lists.
_ZIP = "2017-09-01"
#: The bytes that each search for a placeholder counts as, so that the limit on size bounds time too.
_SEARCH_COST = 16
_MEMBER = re.compile(r"\.member\.(\d{1,9})\.([^=]*)=(.*)", re.DOTALL)


def _hashable(value: Any) -> Hashable:
    """Return a hashable key that is equal for equal values, so that a list need not be scanned."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    scalar: Hashable = tuple(map(_hashable, value)) if isinstance(value, list) else value
    return scalar


def _list_concat(arguments: Any, run: "Evaluation") -> list[Any]:
    lists = all_of(expect(arguments, list, "the argument"), list, "each item")
    return list(itertools.chain.from_iterable(lists))


def _list_concat_unique(arguments: Any, run: "Evaluation") -> list[Any]:
    first_seen: dict[Hashable, Any] = {}
    for item in known(_list_concat(arguments, run)):
        first_seen.setdefault(_hashable(item), item)
    return list(first_seen.values())


def _filter(arguments: Any, run: "Evaluation") -> Any:
    unwanted, items = unpack(arguments, "[values to remove, list]", 2)
    if not items or not (expect(items, list, "what is filtered") and unwanted):
        return items
    removed = set(map(_hashable, known(expect(unwanted, list, "the values to remove"))))
    return [item for item in known(items) if _hashable(item) not in removed]


def _map_merge(arguments: Any, run: "Evaluation") -> dict[str, Any]:
    # An empty string is what get_param gives for a path that leads nowhere.
    given = [] if arguments == "" else expect(arguments, list, "the argument")
    maps = all_of(given, dict, "each item")
    return {key: value for one in maps for key, value in one.items()}


def _map_or_null(value: Any, what: str) -> Any:
    return {} if value is None else expect(value, dict, what)


def _map_replace(arguments: Any, run: "Evaluation") -> dict[str, Any]:
    given, replacements = unpack(arguments, "[map, {keys: map, values: map}]", 2)
    replacements = _map_or_null(replacements, "the replacements")
    only_keys(replacements, ("keys", "values"))
    given = _map_or_null(given, "the first argument")
    keys, values = (_map_or_null(replacements.get(part), part) for part in ("keys", "values"))
    result = {}
    for key, value in given.items():
        new_key = key if keys.get(key) is None else _key(keys[key])
        if new_key != key and (new_key in given or new_key in result):
            raise InvalidValue(f"the new key {new_key!r} collides with another")
        if isinstance(value, Unknown) and values:
            value = Unknown()
        result[new_key] = values.get(value, value) if isinstance(value, str) else value
    return result


def _key(value: Any) -> str:
    if isinstance(known(value), dict | list):
        raise InvalidValue(f"a key cannot be {describe(value)}")
    return value if isinstance(value, str) else json.dumps(value)


def _repeat(arguments: Any, run: "Evaluation") -> list[Any]:
    for_each = expect(arguments.get("for_each"), dict, "for_each")
    if not for_each:
        raise InvalidValue("for_each cannot be empty")
    over_maps = run.version.since("2016-10-14")
    given = [list(v) if over_maps and isinstance(v, dict) else v for v in for_each.values()]
    lengths = [len(items) for items in all_of(given, list, "each value of for_each")]
    lists = [items or [] for items in given]
    permutations = not run.version.since(_ZIP) or arguments.get("permutations", True)
    if not permutations and len(set(lengths)) > 1:
        raise InvalidValue("without permutations, the lists of for_each must be equally long")
    count = (math.prod if permutations else min)([len(items) for items in lists])
    run.check_repeats(count)
    template = arguments.get("template")
    run.check_size(count * measure(template, run.limits.max_value_size)[0])
    rows = itertools.product(*lists) if permutations else zip(*lists, strict=False)
    return [_filled(template, list(zip(for_each, row, strict=True)), run) for row in rows]


def _filled(template: Any, items: list[tuple[str, Any]], run: "Evaluation") -> Any:
    """Return a copy of `repeat`'s template, with each placeholder replaced by its item."""
    if isinstance(template, dict):
        return {
            known(_filled(key, items, run)): _filled(value, items, run)
            for key, value in template.items()
        }
    if isinstance(template, list):
        return [_filled(value, items, run) for value in template]
    if isinstance(template, Unknown):
        return template
    if isinstance(template, str):
        # One placeholder after the other, so a later one is found in an earlier one's item.
        for placeholder, item in items:
            count = template.count(placeholder)
            if not isinstance(item, Unknown):
                run.check_size(
                    _SEARCH_COST + count * len(expect(item, str, f"each item for {placeholder!r}"))
                )
                template = template.replace(placeholder, item)
            elif count:
                return item if template == placeholder else Unknown()
    return template


def _check_repeat(arguments: Any, version: Version) -> None:
    expect_written(arguments["for_each"], dict, "for_each")
    if version.since(_ZIP) and not isinstance(arguments.get("permutations", True), bool):
        raise InvalidValue("permutations must be true or false")


def _select(arguments: Any, run: "Evaluation") -> Any:
    key, within = arguments
    if within is None or within == "":
        return ""
    if isinstance(within, str):
        try:
            within = json.loads(within)
        except (ValueError, RecursionError):
            raise InvalidValue("a string to select from must be JSON") from None
    if isinstance(within, dict):
        return within.get(expect(key, str, "the key into a map"), "")
    if within is None:
        return ""
    items = expect(within, list, "what is selected from")
    place = index(key)
    return items[place] if -len(items) <= place < len(items) else ""


def _member_list_to_map(arguments: Any, run: "Evaluation") -> dict[str, str]:
    key_name, value_name, items = arguments
    expect(key_name, str, "the name of the keys")
    expect(value_name, str, "the name of the values")
    members: dict[int, dict[str, str]] = {}
    for item in expect(items, list, "the members"):
        if "=" not in expect(item, str, "each member"):
            raise InvalidValue(
                f"each member must be like .member.0.Key=value, not {describe(item)}"
            )
        if match := _MEMBER.fullmatch(item):
            members.setdefault(int(match[1]), {})[match[2]] = match[3]
    return {
        member[key_name]: member[value_name]
        for _, member in sorted(members.items())
        if key_name in member and value_name in member
    }


FUNCTIONS = {
    "list_concat": Function(_list_concat),
    "list_concat_unique": Function(_list_concat_unique),
    "filter": Function(_filter, listed("values to remove", "list")),
    "map_merge": Function(_map_merge),
    "map_replace": Function(_map_replace),
    "repeat": Function(_repeat, mapped("for_each", "template"), _check_repeat),
    "Fn::Select": Function(_select, listed("index", "list or map")),
    "Fn::MemberListToMap": Function(
        _member_list_to_map, listed("key name", "value name", "members")
    ),
}
