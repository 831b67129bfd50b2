"""The `resource_registry` of an environment: what type names stand for, and hooks.

Its rules form a tree. At the top, and under each pattern of resource names, a key leads to a
`Target`, to a set (hooks, restricted actions), or to the rules for the resources one stack down.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from heatlite.errors import nearest
from heatlite.template import names
from heatlite.template.document import Map, locate
from heatlite.template.faults import Fault, InvalidValue, Location

Rules = dict[str, Any]
_CHOICES = {
    "hooks": [f"{at}-{to}" for to in ("create", "update", "delete") for at in ("pre", "post")],
    "restricted_actions": ["update", "replace"],
}
#: Wildcards can make a name grow for ever without repeating it.
_LONGEST_CHAIN = 100


class Target(NamedTuple):
    name: str
    location: Location


class Implementation(NamedTuple):
    """What a type name stands for: a plugin's type, or a template file as `referrer` spells it."""

    name: str
    is_template: bool
    referrer: str


@dataclass(frozen=True)
class TypeMap:
    types: Rules = field(default_factory=dict)
    resources: Rules = field(default_factory=dict)

    def overlaid(self, later: "TypeMap") -> "TypeMap":
        return TypeMap(_overlay(self.types, later.types), _overlay(self.resources, later.resources))

    def follow(self, type_name: str, resource: str, file: str) -> tuple[Implementation, str | None]:
        """Also gives the general entry that names the template, if one does."""
        chain, entry = [type_name], None
        while True:
            name = chain[-1]
            key, target = self._step(name, resource)
            if target is None:
                break
            if target.name in chain or len(chain) > _LONGEST_CHAIN:
                loop = " -> ".join([*chain[:5], target.name if len(chain) <= 5 else "..."])
                raise InvalidValue(f"resource_registry has a loop at {target.location}: {loop}")
            chain.append(target.name)
            entry, file = key, target.location.file
            if names.is_template_name(target.name):
                return Implementation(target.name, True, file), entry
        if name.endswith((".yml", ".json")):
            raise InvalidValue(f"to be used as a type, {name!r} must end in .yaml or .template")
        return Implementation(name, names.is_template_name(name), file), None

    def _step(self, name: str, resource: str) -> tuple[str | None, Target | None]:
        """Entries for the resource come first. Then, as in Heat, the key that sorts first wins,
        which puts `A::*` before `A::B`."""
        for rules in self._rules_of(resource):
            if isinstance(rules.get(name), Target):
                return None, rules[name]
        matches = [
            key
            for key, target in self.types.items()
            if target
            and (key == name or (key[-1:] == "*" and name.startswith(key[:-1])))
            and target.name != name
        ]
        if not matches:
            return None, None
        key = min(matches)
        target = self.types[key]
        if key.endswith("*") and target.name.endswith("*"):
            target = Target(target.name[:-1] + name[len(key) - 1 :], target.location)
        return key, target

    def _rules_of(self, resource: str) -> list[Rules]:
        return [
            self.resources[pattern]
            for pattern in sorted(self.resources)
            if isinstance(self.resources[pattern], dict) and fnmatchcase(resource, pattern)
        ]

    def chosen(self, resource: str, setting: str) -> frozenset[str]:
        """The `hooks` or `restricted_actions` of every pattern that the resource matches."""
        return frozenset().union(*(rules.get(setting) or () for rules in self._rules_of(resource)))

    def below(self, resource: str, without: str | None) -> "TypeMap":
        resources: Rules = {}
        for rules in self._rules_of(resource):
            resources = _overlay(resources, rules)
        types = {k: v for k, v in self.types.items() if k != without} if without else self.types
        return TypeMap(types, resources)

    def templates(self) -> Iterator[Target]:
        """Every template file that an entry names."""
        unread = [self.types, self.resources]
        while unread:
            for rule in unread.pop().values():
                if isinstance(rule, dict):
                    unread.append(rule)
                elif isinstance(rule, Target) and names.is_template_name(rule.name):
                    yield rule


def _overlay(earlier: Rules, later: Rules) -> Rules:
    result = dict(earlier)
    for key, rule in later.items():
        if isinstance(result.get(key), dict) and isinstance(rule, dict | None):
            rule = _overlay(result[key], rule or {})
        result[key] = rule
    return result


def read_type_map(section: Map, file: str, faults: list[Fault]) -> TypeMap:
    """Entries that are wrong are added to `faults` and left out."""
    rules = _read_rules(section, Location(file), "", faults)
    resources = rules.pop("resources", None) or {}
    if not isinstance(resources, dict):
        cause = "resources must be a map from resource names to their entries"
        faults.append(Fault(resources.location, cause))
        resources = {}
    for key, rule in rules.items():
        if not isinstance(rule, Target | None):
            cause = f"{key!r} must name a type or a template, or be under resources and a name"
            faults.append(Fault(locate(section, Location(file), key), cause))
    return TypeMap({k: v for k, v in rules.items() if isinstance(v, Target | None)}, resources)


def _read_rules(section: Map, start: Location, base: str, faults: list[Fault]) -> Rules:
    if isinstance(section.get("base_url"), str):
        base = section["base_url"]
    rules: Rules = {}
    for key, value in section.items():
        at = locate(section, start, key)
        if key == "base_url":
            if not isinstance(value, str | None):
                faults.append(Fault(at, "base_url must be a string"))
        elif value is None:
            rules[key] = None
        elif key in _CHOICES:
            rules[key] = _read_choices(key, value, at, faults)
        elif isinstance(value, Map):
            rules[key] = _read_rules(value, at, base, faults)
        elif not isinstance(value, str) or not value:
            faults.append(Fault(at, f"{key!r} must name a type or a template"))
        elif base and names.is_template_name(value):
            rules[key] = Target(names.join(base.removesuffix("/") + "/", value), at)
        else:
            rules[key] = Target(value, at)
    return rules


def _read_choices(key: str, value: Any, at: Location, faults: list[Fault]) -> frozenset[str]:
    given, known = value if isinstance(value, list) else [value], _CHOICES[key]
    for item in given:
        if item not in known:
            cause = f"{key} takes {', '.join(known)}, not {item!r}{nearest(item, known)}"
            faults.append(Fault(at, cause))
    return frozenset(item for item in given if item in known)
