"""Builds the resources and parameters of the template that `heatlite discover` writes, from the
cloud objects that were chosen for it.

Ids become `get_resource` or parameters, and text that looks secret becomes a hidden parameter. Other
metadata may be secret too, so it becomes a parameter whose value is kept out of the template.
"""

import collections
import contextlib
import copy
import json
import re
from typing import Any

from heatlite.cloud.errors import CloudError
from heatlite.cloud.rest_collection import RestCollection
from heatlite.engine.migrate.discovery.naming import (
    identifier,
    in_order,
    resource_names,
    unused,
    with_noun,
)
from heatlite.engine.migrate.discovery.reading import Candidate, Key, by_key, key, map_items
from heatlite.plugin.discovery import Input, Inventory, Ref
from heatlite.plugin.references import references
from heatlite.template.gather import files_named
from heatlite.template.values import leaves
from heatlite.template.versions import VERSIONS

_FUNCTIONS = {name for version in VERSIONS for name in version.functions}
_SECRET_WORD = (
    r"pass(word|wd|phrase)|(\b|_|admin)(pass|pwd?)\b|secret|token|credential"
    r"|(private|api|access|url).?key"
)
_SECRET_KEY = re.compile(_SECRET_WORD, re.IGNORECASE)
#: A key, a login in a URL, or a setting such as `password=x` or `"token": "x"`.
_SECRET_TEXT = re.compile(
    rf"""PRIVATE KEY-----|://[^/\s:@]*:[^/\s@]+@|({_SECRET_WORD})["']?\s*[=:]\s*\S""", re.IGNORECASE
)
#: The names of the maps that users fill with any text, so that a password cannot be told from a word.
_METADATA = re.compile("meta|headers", re.IGNORECASE)
#: Lower-case hexadecimal that is too long for an id, as many tokens are.
_LONG_HEX = re.compile("[0-9a-f]{33}")
_LONG_RUN, _WORD = re.compile("[A-Za-z0-9]{12,}"), re.compile("[A-Za-z][a-z]{3,}")


def _looks_generated(text: str) -> bool:
    """Whether the text holds what may be a generated password or token.

    That is a long run of letters in both cases and digits, of which less than half reads as words.
    """
    runs = (run for run in _LONG_RUN.findall(text) if run not in (run.lower(), run.upper()))
    is_jumbled = any(2 * len("".join(_WORD.findall(run))) < len(run) for run in runs)
    return is_jumbled or bool(_LONG_HEX.search(text))


class Template:
    """The content of a discovered template.

    `resources` has each chosen object by its resource's name, after the objects that it refers to.
    `properties` has each resource's properties, and `parameters` the declarations that those need.
    """

    def __init__(
        self, chosen: list[Candidate], everything: list[Candidate], inventory: Inventory
    ) -> None:
        self._inventory, self._everything = inventory, by_key(everything)
        self._targets: dict[Key, tuple[Candidate, str | None]] = {
            key(ref): (one, attribute)
            for one in chosen
            for ref, attribute in ((one.found.ref, None), *one.found.attributes.items())
        }
        self._values = {one: _with_refs(one) for one in chosen}
        self._names = resource_names(chosen, self._everything)
        needs = {one: self._needs(one) for one in chosen}
        self.resources = {self._names[one]: one for one in in_order(self._names, needs)}
        self.parameters: dict[str, dict[str, Any]] = {}
        #: The values of the parameters that stand for metadata.
        self.values: dict[str, str] = {}
        self._inputs: dict[Any, Any] = {}
        outside = {x for one in chosen for x in self._refs(one) if key(x) not in self._targets}
        self._outside_counts = collections.Counter(ref.collection for ref in outside)
        self.properties = {
            name: {k: self._written(v, name, k) for k, v in self._values[one].items()}
            for name, one in self.resources.items()
        }

    def _refs(self, candidate: Candidate) -> list[Ref]:
        return [one for one in leaves(self._values[candidate]) if isinstance(one, Ref)]

    def _needs(self, candidate: Candidate) -> set[str]:
        """Return the types of the resources that the candidate refers to."""
        targets = (self._targets.get(key(ref)) for ref in self._refs(candidate))
        return {target[0].type_name for target in targets if target}

    def _written(self, value: Any, resource: str, label: str) -> Any:
        """Return a value as the template should write it. `label` names it within that resource."""
        if isinstance(value, Ref):
            return self._reference(value, resource)
        if isinstance(value, Input):
            if value not in self._inputs:
                given = {"hidden": True} if value.default is None else {"default": value.default}
                self._inputs[value] = self._parameter(
                    value.name, description=value.description, **given
                )
            return self._inputs[value]
        if isinstance(value, str) and _SECRET_TEXT.search(value):
            return self._secret(resource, label)
        if isinstance(value, dict):
            return self._map(value, resource, label)
        return map_items(lambda item: self._written(item, resource, label), value)

    def _map(self, entries: dict[str, Any], resource: str, label: str) -> Any:
        plain, apart = {}, {}
        for name, item in entries.items():
            is_text = isinstance(item, str) and item
            if is_text and (
                _SECRET_KEY.search(name) or _SECRET_TEXT.search(item) or _looks_generated(item)
            ):
                plain[name] = self._secret(resource, name)
            elif name in _FUNCTIONS or files_named(name, item):
                # A template cannot quote keys that look like functions, but nothing is evaluated
                # in a parameter's JSON text.
                apart[name] = item
            elif is_text and _METADATA.search(label):
                apart[name] = item
            else:
                plain[name] = self._written(item, resource, name)
        if not apart:
            return plain
        text = f"Entries of the {label} of {resource}."
        given = self._parameter(f"{resource} {label}", type="json", description=text)
        self.values[given["get_param"]] = json.dumps(apart, ensure_ascii=False)
        return {"map_merge": [plain, given]} if plain else given

    def _secret(self, resource: str, label: str) -> Any:
        text = f"The {label} of {resource}. It looks like a secret, so it was not copied here."
        return self._parameter(f"{resource} {label}", description=text, hidden=True)

    def _reference(self, ref: Ref, resource: str) -> Any:
        if key(ref) in self._targets:
            target, attribute = self._targets[key(ref)]
            name = self._names[target]
            return {"get_attr": [name, attribute]} if attribute else {"get_resource": name}
        known = self._everything.get(key(ref))
        if known and known.found.well_known_name and not ref.needs_id:
            return known.found.well_known_name
        if ref.collection is None:
            return ref.id
        if (key(ref), ref.needs_id) not in self._inputs:
            self._inputs[key(ref), ref.needs_id] = self._outside(ref, resource)
        return self._inputs[key(ref), ref.needs_id]

    def _outside(self, ref: Ref, resource: str) -> Any:
        """Add a parameter for an object that is not in the template, and return the `get_param`."""
        assert ref.collection is not None
        noun = ref.collection.noun
        name, is_unique = self._name_of(ref)
        text = f"{'Id' if ref.needs_id else 'Name or id'} of the {noun}"
        default = name if name and is_unique and not ref.needs_id else ref.id
        if name is None:
            text += f". The {noun} that was used is gone or hidden, so a copy needs another"
        elif default != name and name:
            text += f" {name}"
        if noun in ("image", "flavor"):
            # The value is there to be changed, so the name says what it is for.
            is_one_of_several = self._outside_counts[ref.collection] > 1
            stem = resource.rstrip("0123456789_") if is_one_of_several else ""
        else:
            stem = name or ""
        label = with_noun(stem, noun) + " id" * ref.needs_id
        return self._parameter(label, description=f"{text}.", default=default)

    def _name_of(self, ref: Ref) -> tuple[str | None, bool]:
        """Return the object's name, or None if it cannot be found, and whether the name is unique."""
        kind = ref.collection
        assert kind is not None
        objects = self._inventory.cloud.collection(kind)
        with contextlib.suppress(CloudError):
            listed = self._inventory.visible(kind) if issubclass(kind, RestCollection) else {}
            name = (listed.get(ref.id) or objects.find(ref.id, may_invent=False)).get("name") or ""
            same_name = objects.preferred([x for x in listed.values() if x.get("name") == name])
            return name, name == ref.id or [one["id"] for one in same_name] == [ref.id]
        return None, False

    def _parameter(self, label: str, **declaration: Any) -> dict[str, str]:
        name = unused(identifier(label), self.parameters)
        self.parameters[name] = {"type": "string", **declaration}
        return {"get_param": name}


def _with_refs(candidate: Candidate) -> dict[str, Any]:
    """Return the candidate's properties, the name first, with a `Ref` for each id of another object."""
    declared, given = candidate.kind.declared(), candidate.found.properties
    order = dict.fromkeys(("name", "description", *(k for k in declared if declared[k].required)))
    values = {name: copy.deepcopy(given[name]) for name in order | given if name in given}
    for reference in list(references(declared, values)):
        part: Any = values
        for step in reference.path[:-1]:
            part = part[step]
        kind = reference.declared.refers
        part[reference.path[-1]] = Ref(kind, reference.value, kind.needs_id)
    return values
