"""The resource type OS::Heat::Value, which holds a value for other resources to use."""

from collections.abc import Callable
from typing import Any

from heatlite.plugin import InvalidValue, Resource, Schema, Unknown, attribute, describe_value, prop


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except OverflowError:
        return True
    except (TypeError, ValueError):
        return False
    return True


# Heat's rules for properties, which are not those for parameters of the same types.
_TYPES: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str | int),
    "number": _is_number,
    "comma_delimited_list": lambda value: isinstance(value, list),
    "json": lambda value: isinstance(value, dict),
    "boolean": lambda value: (
        isinstance(value, bool | str) and str(value).lower() in ("true", "false")
    ),
}


class Value(Resource):
    """A value that is computed once and used in several places."""

    resumable = True

    class Properties(Schema):
        value: Any = prop("The value.", update=True)
        type: str | None = prop(
            "The type that the value must have. It is checked, not converted.",
            default=None,
            choices=[*_TYPES],
            update=True,
        )

    def validate(self) -> None:
        kind, value = self.props.type, self.props.value
        if kind and not isinstance(value, Unknown | None) and not _TYPES[kind](value):
            raise InvalidValue(f"{describe_value(value)} is not of type {kind}", "value")

    def handle_create(self) -> None:
        self.physical_id = self.physical_name

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return "value" in changed

    @attribute("value", predictable=True)
    def value(self) -> Any:
        """The value."""
        return self.props.value
