"""Reads YAML or JSON text into maps and lists that remember their lines."""

from typing import Any

import yaml

from heatlite.template.faults import Fault, Location, TemplateError


class Map(dict[str, Any]):
    lines: dict[Any, int]


class Seq(list[Any]):
    lines: dict[Any, int]


def locate(source: Any, start: Location, *path: str | int) -> Location:
    """The line of the deepest part of `path` that is written out in `source`."""
    for key in path:
        if not isinstance(source, Map | Seq) or key not in source.lines:
            break
        start, source = Location(start.file, source.lines[key]), source[key]  # type: ignore[index]
    return start


def parse(text: str, file: str) -> Map:
    loader = yaml.CSafeLoader(text)

    def build(node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            loader.flatten_mapping(node)
            mapping = Map((key.value, build(value)) for key, value in node.value)
            mapping.lines = {key.value: key.start_mark.line + 1 for key, _ in node.value}
            return mapping
        if isinstance(node, yaml.SequenceNode):
            items = Seq(map(build, node.value))
            items.lines = {n: item.start_mark.line + 1 for n, item in enumerate(node.value)}
            return items
        return node.value if node.tag.endswith("timestamp") else loader.construct_object(node)

    try:
        root = loader.get_single_node()
        document = build(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TemplateError(Fault(Location(file, line), str(error.problem))) from None
    if not isinstance(document, Map):
        raise TemplateError(Fault(Location(file), "the document is not a map"))
    return document
