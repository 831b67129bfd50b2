"""Merges new inputs into a stack's stored template, environments and parameters.

This serves `--existing` and the API's PATCH.
"""

import dataclasses
import json
from collections.abc import Collection, Container, Iterable
from typing import Any

from heatlite.errors import Refused, nearest
from heatlite.template import document
from heatlite.template.definition import Definition, Library
from heatlite.template.limits import Limits


def amend(
    stored: Definition, given: Definition, cleared: Iterable[str], limits: Limits
) -> Definition:
    """Return the stored definition with the given one laid over it, as for `--existing`.

    `given` may have no template. The stored values of the `cleared` parameters are forgotten.

    Amending twice gives the same definition, so the same request continues the same change.
    """
    kept_layers = tuple(name for name in stored.environments if name not in given.environments)
    merged = Definition(
        given.template or stored.template,
        stored.files | given.files,
        kept_layers + given.environments,
        unreadable=given.unreadable,
        fetched=(*(name for name in stored.fetched if name not in given.files), *given.fetched),
        global_environments=given.global_environments or stored.global_environments,
    )
    dropped = set(cleared)
    if merged.files[merged.template] != stored.files[stored.template]:
        dropped |= declared(stored, limits) - declared(merged, limits)
    files = merged.files | {
        name: _without(dropped, merged.files[name], name, limits) for name in kept_layers
    }
    # A stored value would beat any environment, but an environment given now is newer, and wins.
    for name in given.environments:
        dropped |= _values(document.parse(files[name], name, limits)).keys()
    kept = {name: value for name, value in stored.parameters.items() if name not in dropped}
    return dataclasses.replace(merged, files=files, parameters=kept | given.parameters)


def amend_checked(
    stored: Definition, given: Definition, cleared: Collection[str], limits: Limits
) -> Definition:
    """As `amend`, but refuse to clear a parameter that neither template has, which Heat allows."""
    definition = amend(stored, given, cleared, limits)
    if cleared:
        now = declared(definition, limits)
        for name in sorted({*cleared} - now - declared(stored, limits)):
            raise Refused(f"there is no parameter {name!r} to clear{nearest(name, now)}")
    return definition


def without_undeclared(definition: Definition, limits: Limits) -> Definition:
    """The definition without the values of parameters that its root template lacks."""
    known, files = declared(definition, limits), dict(definition.files)
    for name in definition.environments:
        unknown = _values(document.parse(files[name], name, limits)).keys() - known
        files[name] = _without(unknown, files[name], name, limits)
    values = {name: value for name, value in definition.parameters.items() if name in known}
    return dataclasses.replace(definition, files=files, parameters=values)


def declared(definition: Definition, limits: Limits) -> set[str]:
    """The names of the root template's parameters."""
    return set(Library(definition, limits).template(definition.template).parameters)


def _values(environment: dict[str, Any]) -> dict[str, Any]:
    section = environment.get("parameters")
    return section if isinstance(section, dict) else {}


def _without(names: Container[str], text: str, file: str, limits: Limits) -> str:
    environment = document.parse(text, file, limits)
    values = _values(environment)
    left = {name: value for name, value in values.items() if name not in names}
    if len(left) == len(values):
        return text
    return json.dumps({**environment, "parameters": left}, indent=1) + "\n"
