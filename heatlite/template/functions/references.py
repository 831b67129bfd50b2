"""The intrinsic functions that read parameters, resources, files, mappings or the parent resource."""

import bisect
import functools
import math
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any

from heatlite.errors import nearest
from heatlite.template.faults import InvalidValue
from heatlite.template.functions.base import Function, expect, expect_written, known, listed, unpack
from heatlite.template.values import Unknown, describe, plain
from heatlite.template.versions import Version

if TYPE_CHECKING:
    from heatlite.template.evaluation import Evaluation

_MANY_NAMES, _NEIGHBOURS = 200, 5
_FACADE = ("metadata", "deletion_policy", "update_policy")
_CFN_FACADE = ("Metadata", "DeletionPolicy", "UpdatePolicy")


def missing(noun: str, name: Any, names: Iterable[str]) -> str:
    """Word the error for an unknown name, and suggest the nearest known one.

    Among many names only the alphabetical neighbours are compared, since there may be just as many
    faults.
    """
    others = sorted(names)
    if len(others) > _MANY_NAMES:
        place = bisect.bisect(others, str(name))
        others = others[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
    return f"there is no {noun} {name!r}{nearest(name, others)}"


def _get_param(arguments: Any, run: "Evaluation") -> Any:
    if not isinstance(arguments, str):
        arguments = unpack(arguments, "a name, or [name, key, ...]", 1, math.inf)
    name, *path = [arguments] if isinstance(arguments, str) else arguments
    value = run.bound.parameter(expect(name, str, "the parameter's name"))
    for key in path:
        if isinstance(value, Unknown) or isinstance(key, Unknown):
            return Unknown()
        try:
            is_index = isinstance(key, str) and not isinstance(value, dict)
            value = value[int(key) if is_index else key]
        except (LookupError, TypeError, ValueError):
            # Unlike an attribute's, a path that leads nowhere gives an empty string.
            return ""
    return value


def _resource(name: Any, run: "Evaluation") -> str:
    resource: str = expect(name, str, "the resource's name")
    if cause := run.bound.absence(resource):
        raise InvalidValue(cause)
    return resource


def _get_resource(name: Any, run: "Evaluation") -> Any:
    return run.resolver.reference(_resource(name, run))


def _get_attr(arguments: Any, run: "Evaluation") -> Any:
    name, *path = unpack(arguments, "[resource, attribute, ...]", 1, math.inf)
    resource = _resource(name, run)
    if path:
        expect(path[0], str, "the attribute's name")
    return run.resolver.attribute(resource, path)


def _get_attr_form(arguments: Any, version: Version) -> None:
    least = 1 if version.since("2015-10-15") else 2
    name, *path = unpack(arguments, "[resource, attribute, ...]", least, math.inf)
    expect_written(name, str, "the resource's name")
    if path:
        expect_written(path[0], str, "the attribute's name")
    if any(isinstance(key, dict | list) for key in path):
        raise InvalidValue("a key into an attribute cannot be a list or a map")


def _ref_form(name: Any, version: Version) -> None:
    if isinstance(name, dict | list):
        expect(name, str, "the name")


def _ref(name: Any, run: "Evaluation") -> Any:
    template = run.bound.template
    if expect(name, str, "the name") in template.resources:
        return _get_resource(name, run)
    if name not in template.parameter_names:
        names = [*template.parameter_names, *template.resources]
        raise InvalidValue(missing("parameter or resource", name, names))
    return run.bound.parameter(name)


def _get_file(name: Any, run: "Evaluation") -> Any:
    library = run.bound.library
    found = library.find(expect(name, str, "the file's name"), run.bound.template.file)
    return library.definition.files[found]


def _find_in_map(arguments: Any, run: "Evaluation") -> Any:
    value = run.bound.template.mappings
    for noun, key in zip(("mapping", "key", "key"), arguments, strict=True):
        try:
            value = value[known(key)]
        except (LookupError, TypeError):
            raise InvalidValue(
                missing(noun, key, value if isinstance(value, dict) else ())
            ) from None
    return plain(value)


def _facade_form(parts: Container[str], arguments: Any, version: Version) -> None:
    if not isinstance(arguments, str) or arguments not in parts:
        raise InvalidValue(f"the argument must be one of {parts}, not {describe(arguments)}")


def _facade(part: str, run: "Evaluation") -> Any:
    part = dict(zip(_CFN_FACADE, _FACADE, strict=True)).get(part, part)
    value = run.resolver.facade(part)
    return {} if value is None else value


FUNCTIONS = {
    "get_param": Function(_get_param, source="parameter"),
    "get_resource": Function(_get_resource, source="stack"),
    "get_attr": Function(_get_attr, _get_attr_form, source="stack"),
    "get_file": Function(_get_file),
    "resource_facade": Function(_facade, functools.partial(_facade_form, _FACADE), source="stack"),
    "Ref": Function(_ref, _ref_form, source="parameter"),
    "Fn::GetAtt": Function(_get_attr, listed("resource", "attribute"), source="stack"),
    "Fn::FindInMap": Function(_find_in_map, listed("mapping", "key", "key")),
    "Fn::ResourceFacade": Function(
        _facade, functools.partial(_facade_form, _CFN_FACADE), source="stack"
    ),
    "Fn::GetAZs": Function(lambda region, run: run.resolver.availability_zones()),
}
