"""An environment's `resource_registry`: what type names stand for, hooks and restricted actions.

Its rules form a tree. At the top, and under each pattern of resource names, a key leads to a
`Target`, to a set (hooks, restricted actions), or to the rules for the resources one stack down.
"""

import functools
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from heatlite.errors import nearest
from heatlite.template import names
from heatlite.template.aliases import real_name
from heatlite.template.document import Map, locate
from heatlite.template.faults import Fault, InvalidValue, Location
from heatlite.template.heat_names import is_heat_type

Rules = dict[str, Any]
_CHOICES = {
    "hooks": [f"{at}-{to}" for to in ("create", "update", "delete") for at in ("pre", "post")],
    "restricted_actions": ["update", "replace"],
}
#: The most steps of one look-up. Wildcards can make a name grow for ever without repeating it.
_MOST_STEPS = 200


class Target(NamedTuple):
    """The type or template that a registry entry maps to, and the entry's line."""

    name: str
    location: Location


class Implementation(NamedTuple):
    """What a type name stands for: a plugin's type, or a template file.

    A file's name is relative to `referrer`, the file that mentions it.
    """

    name: str
    is_template: bool
    referrer: str


class _Trail(NamedTuple):
    """The progress of a look-up in the registry: the names so far, and the last entry's file and key."""

    names: tuple[str, ...]
    file: str
    key: str | None = None


@dataclass(frozen=True)
class TypeMap:
    """The resource registry of one stack. `types` has the general entries, `resources` the rest."""

    #: The types that plugins provide. A look-up also ends at one that only Heat has, to be refused later.
    known: Container[str]
    types: Rules = field(default_factory=dict)
    resources: Rules = field(default_factory=dict)
    #: The environments whose entries rank below all others.
    global_files: frozenset[str] = frozenset()
    #: The global entries that the user's own have replaced in `types`.
    overridden: Rules = field(default_factory=dict)

    def overlaid(self, later: "TypeMap") -> "TypeMap":
        """Return this registry with the entries of a `later` environment on top."""
        overridden = {
            key: self.types[key]
            for key in self.types.keys() & later.types.keys()
            if self._is_global(self.types[key]) and not self._is_global(later.types[key])
        }
        return replace(
            self,
            types=self.types | later.types,
            resources=overlay(self.resources, later.resources),
            overridden=self.overridden | overridden,
        )

    def _is_global(self, target: Target) -> bool:
        return target.location.file in self.global_files

    def follow(self, type_name: str, resource: str, file: str) -> tuple[Implementation, str | None]:
        """Follow the registry from a type's name to its plugin or template.

        Also returns the key of the general entry that names the template, if one does. As in Heat,
        an entry that leads to no type gives way to the next, and last of all to the plugin of that
        name. If nothing is found, the result is the first dead end.
        """
        # The name matters only where it has entries of its own, so a group's members share an answer.
        key = (type_name, resource if resource in self.resources else None, file)
        if key not in self._followed:
            self._followed[key] = self._follow(type_name, resource, file)
        return self._followed[key]

    @functools.cached_property
    def _followed(self) -> dict[tuple[str, str | None, str], tuple[Implementation, str | None]]:
        return {}

    def _follow(
        self, type_name: str, resource: str, file: str
    ) -> tuple[Implementation, str | None]:
        dead_ends: list[_Trail] = []
        untried = [(_Trail((type_name,), file), True)]
        for _ in range(_MOST_STEPS):
            trail, by_entries = untried.pop()
            name = trail.names[-1]
            is_template = names.is_template_name(name)
            if name in trail.names[:-1]:
                break
            if by_entries and not (is_template and len(trail.names) > 1):
                untried.append((trail, False))
                for key, target in reversed(self._entries(name, resource, trail.file)):
                    untried.append(
                        (_Trail((*trail.names, target.name), target.location.file, key), True)
                    )
            elif is_template or name in self.known or is_heat_type(name):
                key = trail.key if is_template else None
                return Implementation(name, is_template, trail.file), key
            else:
                dead_ends.append(trail)
                if not untried:
                    return _unknown(dead_ends[0]), None
        loop = " -> ".join(trail.names[:6])
        raise InvalidValue(f"the resource_registry of {trail.file} has a loop: {loop}")

    def _entries(self, name: str, resource: str, file: str) -> list[tuple[str | None, Target]]:
        """Return the entries that match a type's name, in the order in which Heat tries them.

        The user's come before the global ones. Within each, the resource's own come first and the
        rest by key, which puts `A::*` before `A::B`. A built-in alias comes last, and gives way to
        a plugin of that name.
        """
        found: list[tuple[str | None, Target]] = []
        own = self.resources.get(resource)
        if isinstance(own, dict) and isinstance(own.get(name), Target):
            found.append((None, own[name]))
        keys = [key for key in self._wildcards if name.startswith(key[:-1])]
        if name in self.types and not names.is_template_name(name):
            keys.append(name)
        rules = (self.types, self.overridden)
        for key, target in ((key, one[key]) for one in rules for key in keys if key in one):
            if key.endswith("*") and target.name.endswith("*"):
                target = Target(target.name[:-1] + name[len(key) - 1 :], target.location)
            if target.name != name:
                found.append((key, target))
        found.sort(key=lambda entry: (self._is_global(entry[1]), entry[0] or ""))
        if real_name(name) != name and name not in self.known:
            found.append((None, Target(real_name(name), Location(file))))
        return found

    @functools.cached_property
    def _wildcards(self) -> list[str]:
        return [key for key in self.types if key.endswith("*")]

    def _rules_of(self, resource: str) -> list[Rules]:
        return [
            rules
            for pattern, rules in self.resources.items()
            if isinstance(rules, dict) and fnmatchcase(resource, pattern)
        ]

    def chosen(self, resource: str, setting: str) -> frozenset[str]:
        """The `hooks` or `restricted_actions` of every pattern that the resource matches."""
        if not self.resources:
            return frozenset()
        return frozenset().union(*(rules.get(setting) or () for rules in self._rules_of(resource)))

    def below(self, resource: str, without: str | None) -> "TypeMap":
        """Return the registry for a resource's nested stack, less the general entry `without`."""
        if not self.resources and not without:
            return self
        resources: Rules = {}
        for rules in self._rules_of(resource):
            resources = overlay(resources, rules)
        if without is None:
            return replace(self, resources=resources)
        types, overridden = dict(self.types), dict(self.overridden)
        del types[without]
        if without in overridden:
            types[without] = overridden.pop(without)
        return replace(self, types=types, resources=resources, overridden=overridden)

    def templates(self) -> Iterator[Target]:
        """Every template file that an entry names."""
        unread = [self.types, self.resources, self.overridden]
        while unread:
            for rule in unread.pop().values():
                if isinstance(rule, dict):
                    unread.append(rule)
                elif isinstance(rule, Target) and names.is_template_name(rule.name):
                    yield rule


def _unknown(trail: _Trail) -> Implementation:
    name = trail.names[-1]
    if name.endswith((".yml", ".json")):
        raise InvalidValue(f"to be used as a type, {name!r} must end in .yaml or .template")
    return Implementation(name, False, trail.file)


def overlay(earlier: Rules, later: Rules) -> Rules:
    result = dict(earlier)
    for key, rule in later.items():
        both = isinstance(result.get(key), dict) and isinstance(rule, dict)
        result[key] = overlay(result[key], rule) if both else rule
    return result


def read_type_map(section: Map, file: str, faults: list[Fault]) -> TypeMap:
    """Read an environment's `resource_registry`.

    Entries that are wrong, or that Heat ignores, are added to `faults` and left out.
    """
    types, resources = {}, {}
    for key, rule in _read_rules(section, Location(file), "", faults).items():
        at = locate(section, Location(file), key)
        if key == "resources" and isinstance(rule, dict):
            resources = rule
        elif key == "resources" or not isinstance(rule, Target):
            cause = f"{key!r} has no effect; entries for one resource go under resources: NAME:"
            faults.append(Fault(at, cause, warning=True))
        elif key.endswith("*") and names.is_template_name(rule.name):
            cause = f"{key!r} has no effect; a wildcard can stand for types, but not for a template"
            faults.append(Fault(at, cause, warning=True))
        else:
            types[key] = rule
    return TypeMap((), types, resources)


def _read_rules(section: Map, start: Location, base: str, faults: list[Fault]) -> Rules:
    if isinstance(section.get("base_url"), str):
        base = section["base_url"]
    rules: Rules = {}
    for key, value in section.items():
        at = locate(section, start, key)
        if value is None:
            if key.endswith("*"):
                rules = {
                    name: rule for name, rule in rules.items() if not name.startswith(key[:-1])
                }
        elif key in _CHOICES:
            rules[key] = _read_choices(key, value, at, faults)
        elif isinstance(value, Map) and key != "base_url":
            rules[key] = _read_rules(value, at, base, faults)
            if "*" in key and any(isinstance(rule, Target) for rule in rules[key].values()):
                cause = f"the types under {key!r} have no effect; they need a resource's exact name"
                faults.append(Fault(at, cause, warning=True))
        elif not isinstance(value, str):
            faults.append(Fault(at, f"the value of {key!r} must be a name"))
        elif base and names.is_template_name(value):
            rules[key] = Target(names.join(base.removesuffix("/") + "/", value), at)
        elif key != "base_url":
            rules[key] = Target(value, at)
    return rules


def _read_choices(key: str, value: Any, at: Location, faults: list[Fault]) -> frozenset[str]:
    given, known = value if isinstance(value, list) else [value], _CHOICES[key]
    for item in given:
        if item not in known:
            cause = f"{key} takes {', '.join(known)}, not {item!r}{nearest(item, known)}"
            faults.append(Fault(at, cause))
    return frozenset(item for item in given if item in known)
