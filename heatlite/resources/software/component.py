"""The resource type OS::Heat::SoftwareComponent, a software configuration for each stack action."""

from typing import Any

from heatlite.plugin import InvalidValue, Schema, prop
from heatlite.resources.software.config import Interface, ToolConfig


class ActionConfig(Schema):
    """An entry of `configs`: the configuration to apply for some stack actions."""

    actions: list[str] = prop("When to apply it.", default=["CREATE", "UPDATE"], min=1)
    config: str | None = prop("The text.", default=None)
    tool: str = prop("The tool on the server that applies it.")


class SoftwareComponent(ToolConfig):
    """A configuration for each action in the life of one piece of software."""

    class Properties(Interface):
        configs: list[ActionConfig] = prop("At most one for each action.", min=1)

    def validate(self) -> None:
        super().validate()
        taken: set[str] = set()
        for index, one in enumerate(self.props.configs):
            if twice := sorted(taken.intersection(one.actions)):
                cause = f"the action {twice[0]} has more than one configuration"
                raise InvalidValue(cause, "configs", index)
            taken.update(one.actions)

    def content(self) -> dict[str, Any]:
        return {"configs": [{"config": None, **one} for one in self.props.as_dict()["configs"]]}

    def record(self) -> dict[str, Any]:
        return {**super().record(), "group": "component"}
