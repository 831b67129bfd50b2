"""OS::Heat::Value."""

from typing import Any

from heatlite.plugin import Resource, Schema, attribute, prop


class Value(Resource):
    """A value that is computed once and used in several places."""

    resumable = True

    class Properties(Schema):
        value: Any = prop("The value.", update=True)

    @attribute("value", predictable=True)
    def value(self) -> Any:
        """The value."""
        return self.props.value
