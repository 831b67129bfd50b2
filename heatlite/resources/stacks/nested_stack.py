"""The resource type AWS::CloudFormation::Stack, a nested stack from a template's file."""

from typing import Any

from heatlite.plugin import ChildDefinition, Schema, StackResource, is_known, prop, select


class NestedStack(StackResource):
    """A nested stack, described as in CloudFormation.

    The attribute `Outputs.NAME` gives one of its outputs. `TimeoutInMinutes` can only shorten the
    time that the parent has left.
    """

    class Properties(Schema):
        template: str = prop(
            "The template's file, relative to this template.", name="TemplateURL", update=True
        )
        parameters: dict[str, Any] | None = prop(
            "Values for its parameters.", name="Parameters", default=None, update=True
        )
        timeout: int | None = prop(
            "Minutes that a create or an update may take.",
            name="TimeoutInMinutes",
            default=None,
            update=True,
        )

    def child_definition(self) -> ChildDefinition:
        minutes, parameters = self.props.timeout, self.props.parameters
        return ChildDefinition(
            self.props.template,
            {} if parameters is None else parameters,
            source=("Parameters",),
            timeout=minutes * 60 if is_known(minutes) and minutes else None,
        )

    def reference(self) -> Any:
        return self.child.arn

    def attribute(self, name: str, *path: Any) -> Any:
        if name.startswith("Outputs."):
            return select(self.output(name.removeprefix("Outputs.")), path)
        return super().attribute(name, *path)
