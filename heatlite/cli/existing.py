"""`--existing`: a stack's stored inputs, amended by those that a command gives."""

import dataclasses
import json
from argparse import Namespace
from collections.abc import Container
from typing import Any

from heatlite.cli.inputs import read_parameters
from heatlite.errors import Refused, nearest
from heatlite.template import document
from heatlite.template.definition import Definition, Library
from heatlite.template.gather import gather
from heatlite.template.limits import Limits


def amended(stored: Definition, arguments: Namespace, limits: Limits) -> Definition:
    """Amending twice gives the same definition, so the same command continues the same change."""
    parameters = read_parameters(arguments, limits)
    given = gather(arguments.template, arguments.environment, parameters, limits)
    kept_layers = tuple(name for name in stored.environments if name not in given.environments)
    merged = Definition(
        given.template or stored.template,
        stored.files | given.files,
        kept_layers + given.environments,
        unreadable=given.unreadable,
    )
    declared = Library(merged, limits).template(merged.template).parameters
    earlier = Library(stored, limits).template(stored.template).parameters
    for name in arguments.clear_parameter:
        if name not in declared and name not in earlier:
            raise Refused(f"there is no parameter {name!r} to clear{nearest(name, declared)}")
    dropped = {*arguments.clear_parameter, *(earlier.keys() - declared.keys())}
    files = merged.files | {
        name: _without(dropped, stored.files[name], name, limits) for name in kept_layers
    }
    # A stored -P would beat any environment, but one that is given now is the user's later word.
    for name in given.environments:
        dropped |= _values(document.parse(given.files[name], name, limits)).keys()
    kept = {name: value for name, value in stored.parameters.items() if name not in dropped}
    return dataclasses.replace(merged, files=files, parameters=kept | parameters)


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
