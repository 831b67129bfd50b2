"""The resource type OS::Heat::Stack: a nested stack from text, or a reference to another stack."""

from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    InvalidValue,
    Resource,
    Schema,
    StackResource,
    Unknown,
    attribute,
    is_known,
    prop,
    select,
)

_OWN_LOGIN = "the stack is built with its parent's login and the cloud's own settings"


class Context(Schema):
    """The value of `context`: where the nested stack is built."""

    region_name: str | None = prop("The region to build in.", default=None)
    credential_secret_id: str | None = prop(
        "Credentials for another cloud.", unsupported=f"it needs Barbican, and {_OWN_LOGIN}"
    )
    ca_cert: str | None = prop("The authority of another cloud.", unsupported=_OWN_LOGIN)
    insecure: bool = prop("Trust any certificate of another cloud. Must be false.", default=False)


class ExternalStack(Resource):
    """Another root stack, with the outputs that it had when this one was last applied."""

    class Properties(Schema):
        stack_name: str = prop("Its name.")
        outputs: dict[str, Any] = prop("Its outputs, by name.")
        errors: dict[str, str] = prop("Why those that have no value have none.")

    @attribute("stack_name", "string", predictable=True)
    def stack_name(self) -> Any:
        """The name of the stack."""
        return self.props.stack_name

    @attribute("outputs", "map", predictable=True)
    def outputs(self, *path: Any) -> Any:
        """Its outputs, by name."""
        if path and (error := self.props.errors.get(str(path[0]))):
            stack = self.props.stack_name
            raise InvalidValue(f"the output {path[0]!r} of stack {stack!r} has no value: {error}")
        return select(self.props.outputs, path)

    @attribute("show", "map", predictable=True)
    def show(self) -> Any:
        """The id and name of the stack."""
        return {"id": self.physical_id, "stack_name": self.props.stack_name}


class Stack(StackResource):
    """A nested stack from a template's text, in any region of the cloud.

    `get_attr: [RESOURCE, outputs, NAME]` reads an output. The stack gets its parent's
    `resource_registry` and `parameter_defaults`. Text from `get_file` finds other files beside its
    own. Any other text can name only files that some template names too, and its errors are
    reported as `FILE[RESOURCE]:LINE`.

    With `context: {region_name: NAME}`, everything inside is built in that region, with the same
    login. The region needs no Heat, and an unknown one is refused before anything is created.
    Changing the region replaces each resource inside, except Keystone's, which all regions share.
    Another cloud is out of reach.

    With an `external_id`, which is the id or the name of another stack, it builds nothing and reads
    that stack's outputs.
    """

    External = ExternalStack

    class Properties(Schema):
        template: str = prop("The template's text, as get_file gives it.", update=True)
        parameters: dict[str, Any] = prop("Values for its parameters.", default={}, update=True)
        timeout: int | None = prop(
            "Minutes that a create or an update may take.", default=None, update=True
        )
        context: Context | None = prop("Where to build it.", default=None, update=True)

    def validate(self) -> None:
        if isinstance(self.props.context, Context) and self.props.context.insecure is True:
            raise InvalidValue(f"'insecure' is not supported: {_OWN_LOGIN}", "context", "insecure")

    def child_definition(self) -> ChildDefinition:
        minutes, context = self.props.timeout, self.props.context
        return ChildDefinition(
            parameters=self.props.parameters,
            source=("parameters",),
            timeout=minutes * 60 if is_known(minutes) and minutes else None,
            text=self.props.template,
            region=context if isinstance(context, Unknown) else context and context.region_name,
        )

    @attribute("stack_name", "string")
    def stack_name(self) -> Any:
        """The name of the nested stack."""
        return self.child.name

    @attribute("outputs", "map")
    def outputs(self, *path: Any) -> Any:
        """Its outputs, by name."""
        names = self.child.output_names()
        if not path:
            return {name: self.output_or_null(name) for name in names}
        return select(self.child.output(path[0]), path[1:]) if path[0] in names else None

    @attribute("show", "map", volatile=True)
    def show(self) -> Any:
        """The id and name of the nested stack."""
        return {"id": self.child.id, "stack_name": self.child.name}
