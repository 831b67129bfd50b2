"""Parses the intrinsic functions in a template's values into `Call` nodes, once for each template."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from heatlite.scheduler.sharing import maybe_yield
from heatlite.template.document import locate
from heatlite.template.faults import Fault, InvalidValue, Location
from heatlite.template.functions import FUNCTIONS
from heatlite.template.functions.base import Form
from heatlite.template.versions import VERSIONS, Version

IF = ("if", "Fn::If")
ATTRIBUTE = ("get_attr", "Fn::GetAtt")
REFERENCE = ("get_resource", "Ref", *ATTRIBUTE)


@dataclass(frozen=True, eq=False)
class Call:
    """A call of an intrinsic function.

    `flaw` says what is wrong with the way that it is written. Heat overlooks a `mild` flaw in a
    resource whose condition is false.
    """

    name: str
    arguments: Any
    location: Location
    flaw: str | None = None
    mild: bool = False

    @property
    def subject(self) -> Any:
        """The first argument: what is referred to, or the condition of an `if`."""
        if isinstance(self.arguments, list):
            return self.arguments[0] if self.arguments else None
        return self.arguments

    def fault(self, cause: object, warning: bool = False) -> Fault:
        return Fault(self.location, f"{self.name}: {cause}", warning)


class Use(NamedTuple):
    """A function call, and each `if` around it, with the truth value that leads to the call."""

    call: Call
    branches: tuple[tuple[Call, bool], ...]


class Parser:
    """Turns the functions in a template's values into `Call` nodes.

    Collects every call that it has parsed in `uses`, and what looks like a slip in `hints`.
    """

    def __init__(self, version: Version) -> None:
        self.uses: list[Use] = []
        self.hints: list[Fault] = []
        self._version = version
        self._branches: tuple[tuple[Call, bool], ...] = ()

    def parse(self, source: Any, at: Location, *, condition: bool = False) -> Any:
        if isinstance(source, list):
            return [self._part(source, n, at, condition) for n in range(len(source))]
        if not isinstance(source, dict):
            return source
        if len(source) == 1 and (name := next(iter(source))) in FUNCTIONS:
            call = self._call(name, source[name], locate(source, at, name), condition)
            if call is not None:
                return call
        return {key: self._part(source, key, at, condition) for key in source}

    def _part(self, source: Any, key: str | int, at: Location, condition: bool) -> Any:
        if not isinstance(source[key], dict | list):
            return source[key]
        maybe_yield()
        return self.parse(source[key], locate(source, at, key), condition=condition)

    def _call(self, name: str, source: Any, at: Location, condition: bool) -> Call | None:
        version, function = self._version, FUNCTIONS[name]
        if name in (version.condition_functions if condition else version.functions):
            if name in IF and isinstance(source, list) and not self._flaw(function.form, source):
                return self._if(name, source, at)
            arguments = self.parse(source, at, condition=condition)
            if flaw := self._flaw(function.form, arguments):
                call = Call(name, arguments, at, flaw)
            else:
                call = Call(
                    name, arguments, at, self._flaw(function.form_if_built, arguments), mild=True
                )
        elif name in version.removed and not condition:
            gone = next(one.date for one in VERSIONS if name in one.removed)
            call = Call(
                name, None, at, f"this function was removed in HOT version {gone}", mild=True
            )
        elif name in version.functions:
            call = Call(name, None, at, "this function cannot be used in a condition")
        else:
            self._hint(name, at)
            return None
        self.uses.append(Use(call, self._branches))
        return call

    def _if(self, name: str, source: list[Any], at: Location) -> Call:
        call, outer = Call(name, [self._part(source, 0, at, True)], at), self._branches
        self.uses.append(Use(call, outer))
        for place in range(1, len(source)):
            self._branches = (*outer, (call, place == 1))
            call.arguments.append(self._part(source, place, at, False))
        self._branches = outer
        return call

    def _flaw(self, form: Form | None, arguments: Any) -> str | None:
        try:
            if form is not None:
                form(arguments, self._version)
        except InvalidValue as error:
            return str(error)
        return None

    def _hint(self, name: str, at: Location) -> None:
        having = [one for one in VERSIONS if name in one.functions]
        if having:
            first = next((one for one in having if one.key == self._version.key), having[0])
            cause = f"{name!r} is plain data here; as a function it needs {first.key}: {first.date}"
            self.hints.append(Fault(at, cause, warning=True))
