"""Directives that describe the commands, the installed types and the supported releases, from the code."""

import argparse
import importlib
import itertools
import textwrap
from pathlib import Path

import yaml
from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from heatlite.cli import parser
from heatlite.cli.display import resource_types
from heatlite.cloud.credentials import SERVICE_NAMES
from heatlite.cloud.releases import OLDEST
from heatlite.plugin.registry import Registry

_COMMON = "options of every command"
_EXAMPLES = Path(__file__).parents[2] / "examples" / "types"


class Commands(SphinxDirective):
    def run(self):
        commands = list(_commands(parser.build()))
        [common] = (group for group in commands[0]._action_groups if group.title == _COMMON)
        shared = {"help", *(action.dest for action in common._group_actions)}
        sections = [_section(_COMMON.capitalize(), _flags(common._group_actions))]
        for command in commands:
            own = [action for action in command._actions if action.dest not in shared]
            groups = [g for g in command._mutually_exclusive_groups if g._group_actions[0] in own]
            formatter = argparse.HelpFormatter(command.prog, width=80)
            formatter.add_usage(None, own, groups, prefix="")
            usage = formatter.format_help().strip()
            summary = nodes.paragraph(text=command.description)
            sections.append(
                _section(command.prog, summary, nodes.literal_block(usage, usage), _flags(own))
            )
        return sections


class Types(SphinxDirective):
    """The page of one package in heatlite.resources: its docstring, and a section for each type."""

    required_arguments = 1

    def run(self):
        [service] = self.arguments
        package = importlib.import_module(f"heatlite.resources.{service}")
        registry = Registry()
        names = {}
        for name in registry.types.names():
            kind = registry.plugin(name)
            if kind.__module__.startswith(f"{package.__name__}."):
                names.setdefault(kind, []).append(name)
        examples = {}
        for type_name, example in _examples(service):
            kind = registry.plugin(type_name)
            if kind in names:
                examples.setdefault(kind, (type_name, example))
        page = _paragraphs(resource_types.description(package))
        # The types come in the order of their examples, which puts the common ones first.
        for kind, (name, example) in examples.items():
            aliases = [other for other in names[kind] if other != name]
            page.append(_type(resource_types.describe(name, kind), aliases, example))
        return page


class Releases(SphinxDirective):
    """The oldest release of each service that heatlite works with."""

    def run(self):
        lines = nodes.bullet_list()
        for service, oldest in OLDEST.items():
            api = " (API {}.{})".format(*oldest.version) if oldest.version else ""
            text = f"{SERVICE_NAMES[service]}: {oldest.release}{api}, for {oldest.needed_for}."
            lines += nodes.list_item("", _paragraph(text))
        return [lines]


def _commands(command):
    if command.get_default("handler"):
        yield command
    for action in command._actions:
        if isinstance(action.choices, dict):
            for inner in action.choices.values():
                yield from _commands(inner)


def _flags(actions):
    spelling = argparse.HelpFormatter("")._format_action_invocation
    items = (_item(spelling(one), "", nodes.paragraph(text=one.help)) for one in actions)
    return nodes.definition_list("", *items)


def _examples(service):
    """Yield the type and the text of each resource in SERVICE.yaml, then in SERVICE-*.yaml."""
    for path in (_EXAMPLES / f"{service}.yaml", *sorted(_EXAMPLES.glob(f"{service}-*.yaml"))):
        resources = path.read_text().partition("\nresources:\n")[2]
        for text in textwrap.dedent(resources).strip().split("\n\n"):
            [resource] = yaml.safe_load(text).values()
            code = nodes.literal_block(text, text, language="yaml")
            source = _paragraph(f"From `examples/types/{path.name}`:")
            yield resource["type"], [source, code]


def _type(described, aliases, example):
    purpose, *details = _paragraphs(described["description"])
    body = [purpose, *example, *details]
    body += [_paragraph(f"`{alias}` is another name for this type.") for alias in aliases]
    if described["replacement_depends_on_values"]:
        body.append(_paragraph(resource_types.DEPENDS_ON_VALUES))
    for part in ("properties", "update_policy", "attributes"):
        if described[part]:
            body += [nodes.rubric(text=part.replace("_", " ")), _entries(described[part])]
    return _section(described["resource_type"], *body)


def _entries(entries):
    items = (
        _item(
            name,
            f" ({resource_types.facts(entry)})",
            _paragraph(entry["description"]),
            *([_entries(entry["keys"])] if entry.get("keys") else []),
        )
        for name, entry in entries.items()
    )
    return nodes.definition_list("", *items)


def _paragraphs(description):
    return [_paragraph(line) for line in description.splitlines()]


def _paragraph(text):
    """Return a paragraph of plain text, in which backquotes mark code."""
    pieces = zip(text.split("`"), itertools.cycle((nodes.inline, nodes.literal)))
    return nodes.paragraph("", "", *(node(text=piece) for piece, node in pieces))


def _item(name, remark, *body):
    term = nodes.term("", "", nodes.literal(text=name), nodes.Text(remark))
    return nodes.definition_list_item("", term, nodes.definition("", *body))


def _section(title, *body):
    return nodes.section("", nodes.title(text=title), *body, ids=[nodes.make_id(title)])


def setup(app):
    app.add_directive("heatlite-commands", Commands)
    app.add_directive("heatlite-releases", Releases)
    app.add_directive("heatlite-types", Types)
    return {"parallel_read_safe": True}
