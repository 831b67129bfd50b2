"""Derives the routes of `--remote` from the methods of the engine's `Stacks`.

Each route's JSON, its validation and its schema come from the method's signature.
"""

import dataclasses
import enum
import functools
import inspect
import json
from typing import Annotated, Any

import pydantic

from heatlite.engine import Stacks
from heatlite.errors import HeatliteError, Refused, first_few
from heatlite.remote.messages import Answers
from heatlite.scheduler.sharing import maybe_yield

#: Follows /v1/PROJECT, and is followed by the name of a method or of one of the three routes below.
PREFIX = "/heatlite"
FOLLOW, INTERRUPT, DESCRIPTION = "follow", "interrupt", "openapi.json"
#: A service must refuse a field that is newer than itself, but a client may ignore one in a reply.
_OF_A_REQUEST = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
#: Listing more errors than this would hold up the service.
_MOST_ERRORS = 1000
#: A database takes no number larger than this.
_BOUNDED_INT = Annotated[int, pydantic.Field(ge=0, lt=2**63)]
_BOUNDED: dict[Any, Any] = {int: _BOUNDED_INT, int | None: _BOUNDED_INT | None}


class Body:
    """Writes and validates the JSON object of a request or a reply.

    Each of `fields` is a type, or a pair of a type and a default.
    """

    def __init__(self, title: str, fields: dict[str, Any], is_request: bool) -> None:
        config = _OF_A_REQUEST if is_request else None
        self.model: Any = pydantic.create_model(title, __config__=config, **fields)
        self._is_request = is_request

    @classmethod
    @functools.cache
    def of(cls, name: str, kind: Any, is_request: bool = False) -> "Body":
        """The object whose only field is `name`."""
        return cls(f"{name}_body", {name: kind}, is_request)

    def write(self, **values: Any) -> dict[str, Any]:
        """Return the values as JSON data.

        A request leaves out defaults, so that an older service accepts it if it needs nothing new.
        """
        if not self._is_request:
            return dict(_plain(values))
        plain = self.model.model_construct(**values).model_dump(
            exclude_defaults=True, warnings=False
        )
        # pydantic's own JSON fails on text that is not Unicode, which a guest can put in an output.
        return dict(json.loads(json.dumps(plain, default=_as_scalar)))

    def read(self, data: Any) -> dict[str, Any]:
        """The typed values by name. Its errors quote no value."""
        try:
            return dict(self.model.model_validate(data))
        except pydantic.ValidationError as error:
            causes = [f"{error.error_count()} of its values are wrong"]
            if error.error_count() <= _MOST_ERRORS:
                causes = [f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()]
            if self._is_request:
                raise Refused(
                    f"the service cannot take this request: {first_few(causes)}"
                ) from None
            raise HeatliteError(f"cannot read the service's reply: {first_few(causes)}") from None


def _plain(value: Any) -> Any:
    """A reply as JSON's own types. Other threads run meanwhile, as they cannot within pydantic."""
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    maybe_yield()
    if dataclasses.is_dataclass(value):
        return {one.name: _plain(getattr(value, one.name)) for one in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return str(value)


def _as_scalar(value: Any) -> Any:
    return value.value if isinstance(value, enum.Enum) else str(value)


class Method:
    """One public method of `Stacks`, with the JSON forms of its arguments and its result."""

    def __init__(self, name: str) -> None:
        self.name, function = name, getattr(Stacks, name)
        self.summary = " ".join(function.__doc__.split()) if function.__doc__ else ""
        whole = inspect.signature(function, eval_str=True)
        self.signature = whole.replace(parameters=[*whole.parameters.values()][1:])
        #: Such a method answers with `Progress`, and any other with its `result`.
        self.has_requester = "requester" in whole.parameters

    @functools.cached_property
    def arguments(self) -> Body:
        fields = {
            name: (
                _BOUNDED.get(one.annotation, one.annotation),
                ... if one.default is one.empty else one.default,
            )
            for name, one in self.signature.parameters.items()
        }
        answers = {"requester": (Answers, ...)} if self.has_requester else {}
        return Body(f"{self.name}_request", fields | answers, is_request=True)

    @functools.cached_property
    def result(self) -> Body:
        fields = {"result": (self.signature.return_annotation, ...)}
        return Body(f"{self.name}_result", fields, is_request=False)

    def typed(self, result: Any) -> Any:
        """The method's result, from its JSON."""
        return self.result.read({"result": result})["result"]


METHODS = {name: Method(name) for name in dir(Stacks) if not name.startswith("_")}
