"""Intrinsic functions: parsed once into `Call` nodes, resolved for each stack."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from heatlite.template.document import locate
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.values import NotKnownYet, Unknown, select

if TYPE_CHECKING:
    from heatlite.template.binding import BoundTemplate


class Resolver(Protocol):
    """What functions ask of the stack around them. Any answer may be `Unknown`."""

    def reference(self, resource: str) -> Any: ...

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        """`path` is the attribute's name and then keys into it; empty for all attributes."""

    def facade(self, part: str) -> Any:
        """The `metadata`, `deletion_policy` or `update_policy` of the resource that holds this stack."""

    def availability_zones(self) -> Any: ...


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Any
    location: Location


def _get_param(arguments: Any, bound: "BoundTemplate", resolver: Resolver) -> Any:
    name, *path = arguments if isinstance(arguments, list) else [arguments]
    if name not in bound.parameters:
        raise InvalidValue(f"there is no parameter {name!r}")
    return select(bound.parameters[name], path)


def _ref(name: Any, bound: "BoundTemplate", resolver: Resolver) -> Any:
    return (
        resolver.reference(name) if name in bound.resources else _get_param(name, bound, resolver)
    )


FUNCTIONS: dict[str, Callable[[Any, "BoundTemplate", Resolver], Any]] = {
    "get_param": _get_param,
    "get_resource": lambda name, bound, resolver: resolver.reference(name),
    "get_attr": lambda arguments, bound, resolver: resolver.attribute(arguments[0], arguments[1:]),
    "Ref": _ref,
    "Fn::GetAtt": lambda arguments, bound, resolver: resolver.attribute(
        arguments[0], arguments[1:]
    ),
}


def parse(source: Any, location: Location) -> Any:
    if isinstance(source, dict):
        parsed = {key: parse(item, locate(source, location, key)) for key, item in source.items()}
        if len(parsed) == 1 and (name := next(iter(parsed))) in FUNCTIONS:
            return Call(name, parsed[name], locate(source, location, name))
        return parsed
    if isinstance(source, list):
        return [parse(item, locate(source, location, n)) for n, item in enumerate(source)]
    return source


def resolve(expression: Any, bound: "BoundTemplate", resolver: Resolver) -> Any:
    if isinstance(expression, Call):
        arguments = resolve(expression.arguments, bound, resolver)
        try:
            return FUNCTIONS[expression.name](arguments, bound, resolver)
        except NotKnownYet:
            return Unknown()
        except InvalidValue as error:
            raise TemplateError(Fault(expression.location, f"{expression.name}: {error}")) from None
    if isinstance(expression, dict):
        return {key: resolve(item, bound, resolver) for key, item in expression.items()}
    if isinstance(expression, list):
        return [resolve(item, bound, resolver) for item in expression]
    return expression


def calls(expression: Any) -> Iterator[Call]:
    if isinstance(expression, Call):
        yield expression
        yield from calls(expression.arguments)
    elif isinstance(expression, dict | list):
        for item in expression.values() if isinstance(expression, dict) else expression:
            yield from calls(item)
