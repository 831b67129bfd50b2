"""Reads YAML 1.1 or JSON text into maps and lists that remember their lines.

The result is what Heat sees once a document has been through JSON: keys and dates are strings.
"""

import base64
import json
import re
from typing import Any

import yaml

from heatlite.errors import Refused
from heatlite.template import syntax
from heatlite.template.faults import Location, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.nodes import MERGE, Builder, Map, Seq

__all__ = ["Map", "Seq", "locate", "parse"]

# PyYAML's own parser and writer differ from libyaml's, which Heat uses.
if not yaml.__with_libyaml__:
    raise Refused("PyYAML was built without libyaml: install its wheel, or rebuild it with libyaml")

_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = ("str", "timestamp", "value", "merge", "yaml")
#: Python cannot print an integer of many more digits.
_LONGEST_NUMBER = 1000
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\n{}\[\]]|[^\s,:{}\[\]]+')
_SURROGATE = re.compile("[\ud800-\udfff]")


def locate(source: Any, start: Location, *path: str | int) -> Location:
    """The line of the deepest part of `path` that is written out in `source`."""
    for key in path:
        if not isinstance(source, Map | Seq) or key not in source.lines:
            break
        start, source = Location(start.file, source.lines[key]), source[key]  # type: ignore[index]
    return start


def parse(text: str, file: str, limits: Limits = Limits()) -> Map:  # noqa: B008
    """Parse YAML or JSON text into a map that remembers its lines.

    Raises `TemplateError`. A document with nothing in it is an empty map.
    """
    size = len(text.encode(errors="replace"))
    limits.enforce("max_template_size", size, "the size of the file", Location(file))
    text = text.removeprefix("\ufeff")
    builder = Builder(file, limits)
    json_error = _json_error(text)
    try:
        if json_error is None:
            _read_json(text, builder)
        else:
            _read_yaml(text, builder)
    except (yaml.YAMLError, UnicodeError) as error:
        line, cause = syntax.explain(error, json_error, text)
        if "maximum nesting depth" in cause:
            # Newer versions of libyaml look ahead, and may reach their own bound first.
            raise builder.too_deep(line) from None
        # A special space that parsed as text may be why a later line does not parse.
        earlier = [one for one in builder.warnings if one.cause in syntax.ODD_SPACES]
        hints = [] if cause in syntax.ODD_SPACES else earlier[-1:]
        raise TemplateError(*hints, *builder.error(line, cause).faults) from None
    root = builder.root
    if root is None:
        root = Map()
        root.lines = {}
    if not isinstance(root, Map):
        raise builder.error(1, syntax.not_a_map(root, text))
    root.warnings = tuple(dict.fromkeys(builder.warnings))
    return root


def _json_error(text: str) -> Exception | None:
    try:
        json.loads(text, parse_int=str)
    except (json.JSONDecodeError, RecursionError) as error:
        # A traceback would tie the caller's document into a cycle, which is freed late.
        error.__context__ = None
        return error.with_traceback(None)
    return None


def _read_json(text: str, builder: Builder) -> None:
    """Feed JSON to the builder. `text` is known to be valid, so commas and colons are skipped."""
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.begin("map" if token == "{" else "seq", line)
        elif token in ("}", "]"):
            builder.end()
        elif token[0] != '"':
            _check_number(token, line, builder)
            builder.scalar(json.loads(token), len(token), line)
        else:
            value = json.loads(token) if "\\" in token else token[1:-1]
            if not value.isascii() and _SURROGATE.search(value):
                raise builder.error(line, "the string holds half of a Unicode surrogate pair")
            builder.scalar(value, len(token), line)


def _read_yaml(text: str, builder: Builder) -> None:
    # Events, because libyaml composes nodes by recursion and a deep document overflows its stack.
    loader: Any = yaml.CSafeLoader(text)
    documents = 0
    event: Any
    while event := loader.get_event():
        kind, line = type(event), event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            value = _scalar(event, line, loader, builder)
            builder.scalar(value, len(event.value), line, event.anchor)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            builder.end()
        elif kind is yaml.MappingStartEvent:
            builder.begin(_tag(event, ("map", "set"), line, builder), line, event.anchor)
        elif kind is yaml.SequenceStartEvent:
            builder.begin(_tag(event, ("seq", "omap", "pairs"), line, builder), line, event.anchor)
        elif kind is yaml.AliasEvent:
            builder.alias(event.anchor, line)
        elif kind is yaml.DocumentStartEvent and (documents := documents + 1) > 1:
            raise builder.error(line, "a second document starts here; a file holds only one")


def _tag(event: Any, allowed: tuple[str, ...], line: int, builder: Builder) -> str:
    """The name of the event's standard tag, or the first that is allowed if it has none."""
    if event.tag in (None, "!"):
        return allowed[0]
    name = event.tag.removeprefix(_STANDARD)
    if name == event.tag or name not in allowed:
        raise builder.error(line, syntax.unknown_tag(event.tag.replace(_STANDARD, "!!")))
    return name


def _scalar(event: Any, line: int, loader: Any, builder: Builder) -> Any:
    text = event.value
    if not text.isascii():
        if not event.style and (cause := syntax.typography_warning(text)):
            builder.warn(line, cause)
        elif event.style in ("|", ">") and (found := syntax.odd_indentation(text)):
            builder.warn(line + 1 + found[0], found[1])
    if event.tag not in (None, "!"):
        tag = _tag(event, (*_TEXT_TAGS, "int", "float", "bool", "null", "binary"), line, builder)
    elif event.implicit[0] and text[:1] in loader.yaml_implicit_resolvers:
        tag = loader.resolve(yaml.ScalarNode, text, event.implicit).removeprefix(_STANDARD)
    else:
        return text
    if tag in _TEXT_TAGS:
        return MERGE if tag == "merge" and builder.expects_key and not event.anchor else text
    if tag in ("int", "float"):
        _check_number(text, line, builder)
    try:
        if tag == "binary":
            return base64.b64decode(text).decode()
        return loader.yaml_constructors[_STANDARD + tag](loader, yaml.ScalarNode(tag, text))
    except (ValueError, LookupError, OverflowError):
        wanted = "UTF-8 text in base64" if tag == "binary" else f"a valid {tag}"
        raise builder.error(line, f"the value is not {wanted}; quote it if it is text") from None


def _check_number(text: str, line: int, builder: Builder) -> None:
    if len(text) > _LONGEST_NUMBER:
        cause = f"a number cannot have more than {_LONGEST_NUMBER} digits; quote it if it is text"
        raise builder.error(line, cause)
