"""OS::Heat::Value."""

from typing import Any

from heatlite.plugin import Resource, Schema, attribute, prop


class Value(Resource):
    """A value that is computed once and used in several places."""

    resumable = True

    class Properties(Schema):
        value: Any = prop("The value.", update=True)
        type: str | None = prop(
            "The type that the value must have.",
            default=None,
            choices=["string", "number", "comma_delimited_list", "json", "boolean"],
            update=True,
        )

    @attribute("value", predictable=True)
    def value(self) -> Any:
        """The value."""
        return self.props.value
