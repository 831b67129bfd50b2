"""Writes the YAML files of `heatlite discover`, laid out as a person would.

Beside the template, the moves file gives the id of the existing object that each resource takes
over, and an environment gives the values that may be secret.
"""

import io
import textwrap
from typing import Any

import yaml

from heatlite.engine.migrate.discovery.composing import Template

_HEAD = """\
heat_template_version: 2021-04-16

description: The objects that `heatlite discover` found in the project.
"""
_MOVES_HEAD = (
    "# Give this file to the first `heatlite apply`, with --moves, to take the objects over.\n"
)
_VALUES_HEAD = (
    "# Give this file with -e. Metadata can hold passwords: read it before you share it.\n"
)
_ON_ONE_LINE = ({"get_resource"}, {"get_param"}, {"get_attr"}, {"id"}, {"id", "parts"})
_MAP, _TEXT = "tag:yaml.org,2002:map", "tag:yaml.org,2002:str"
_NO_FOLDING = 2**30


class _Dumper(yaml.SafeDumper):
    """Writes YAML as a person would: no aliases, indented lists, and short functions on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_map(self, data: dict[str, Any]) -> yaml.Node:
        return self.represent_mapping(_MAP, data, set(data) in _ON_ONE_LINE)

    def represent_text(self, data: str) -> yaml.Node:
        # Only double quotes can hold every character on one line.
        return self.represent_scalar(_TEXT, data, None if data.isprintable() else '"')


_Dumper.add_representer(dict, _Dumper.represent_map)
_Dumper.add_representer(str, _Dumper.represent_text)


def template_text(template: Template, failures: list[str]) -> str:
    parameters = [_entry(name, one) for name, one in template.parameters.items()]
    resources = []
    for name, one in template.resources.items():
        properties = template.properties[name]
        definition = {"type": one.type_name, **({"properties": properties} if properties else {})}
        resources.append(_comment(one.found.notes) + _entry(name, definition))
    sections = {"parameters": parameters, "resources": resources}
    texts = (f"{name}:\n{_indented(entries)}" for name, entries in sections.items() if entries)
    return _comment([f"Could not read {one}" for one in failures]) + "\n".join([_HEAD, *texts])


def moves_text(template: Template) -> str:
    moves = []
    for name, one in template.resources.items():
        parts = {"parts": one.found.parts} if one.found.parts else {}
        moves.append(_entry(name, {"id": one.id, **parts}))
    return _MOVES_HEAD + ("".join(moves) or "{}\n")


def values_text(template: Template) -> str | None:
    return _VALUES_HEAD + _entry("parameters", template.values) if template.values else None


def _entry(name: str, value: Any) -> str:
    dumper = _Dumper(io.StringIO(), sort_keys=False)
    # Bypass `represent_map`, which would put a resource that is called "id" on one line.
    node = dumper.represent_mapping(_MAP, {name: value}, flow_style=False)
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING))


def _comment(notes: list[str]) -> str:
    """Return the notes as YAML comments. A line break in the cloud's text becomes a space."""
    texts = ("".join(x if x.isprintable() else " " for x in note) for note in notes)
    return "".join(f"# {line}\n" for text in texts for line in textwrap.wrap(text, 96))


def _indented(entries: list[str]) -> str:
    return textwrap.indent("\n".join(entries), "  ")
