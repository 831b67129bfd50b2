"""Configurations for servers. They never change: a new one has a new id, which its users notice."""

import json
import uuid
from typing import Any

import yaml

from heatlite.plugin import (
    Host,
    InvalidValue,
    NotKnownYet,
    Resource,
    Schema,
    attribute,
    convert_parameter,
    is_known,
    prop,
)

_TYPES = {
    "String": "string",
    "Number": "number",
    "CommaDelimitedList": "comma_delimited_list",
    "Json": "json",
    "Boolean": "boolean",
}
# Heat writes with libyaml, which ends and folds some documents unlike PyYAML itself.
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Config(Resource):
    """Its reference stands for its text, in `user_data` and in the parts of a MIME message."""

    resumable = True

    def content(self) -> Any:
        return self.props.config

    def handle_create(self) -> None:
        self.physical_id = str(uuid.UUID(self.host.unique_id))

    @attribute("config", "string", predictable=True)
    def config(self) -> Any:
        """The configuration."""
        return self.content()

    @attribute("show", "map", predictable=True)
    def show(self) -> dict[str, Any]:
        """The configuration with its id, group, options, inputs and outputs."""
        if self.physical_id is None:
            raise NotKnownYet
        given = self.props.as_dict()
        defaults = {"group": "Heat::Ungrouped", "options": {}, "inputs": [], "outputs": []}
        record = {key: given.get(key, default) for key, default in defaults.items()}
        return {
            "id": self.physical_id,
            "name": self.physical_name,
            "config": self.content(),
            **record,
        }


def config_text(host: Host, value: str) -> str:
    """The text of the configuration that `value` refers to. Any other value is text already."""
    found = host.find(value)
    if not isinstance(found, Config):
        return value
    content = found.content()
    if isinstance(content, dict):
        host.conceal(text := json.dumps(content), content)
        return text
    return content or ""


class Input(Schema):
    name: str = prop("Its name.")
    type: str = prop("Its type.", default="String", choices=[*_TYPES])
    description: str | None = prop("What it is for.", default=None)
    default: Any = prop("Its value if a deployment gives none.", default=None)
    replace_on_change: bool = prop("A new value replaces the deployment.", default=False)


class Output(Schema):
    name: str = prop("Its name.")
    type: str = prop("Its type.", default="String", choices=[*_TYPES])
    description: str | None = prop("What it is for.", default=None)
    error_output: bool = prop("A value means that the deployment failed.", default=False)


def _check_default(type_name: str, value: Any) -> None:
    """Heat takes anything as `Json`, and less than a parameter does as `String` or `Boolean`."""
    if type_name == "String" and not isinstance(value, str | int):
        raise ValueError("must be a string")
    if type_name == "Boolean" and str(value).lower() not in ("true", "false"):
        raise ValueError("must be true or false")
    if type_name != "Json":
        convert_parameter(_TYPES[type_name], value)


class _ToolProperties(Schema):
    group: str = prop("The tool on the server that applies it.", default="Heat::Ungrouped")
    options: dict[str, Any] | None = prop("Options for that tool.", default=None)
    inputs: list[Input] | None = prop("What a deployment passes in.", default=None)
    outputs: list[Output] | None = prop("What a deployment reports.", default=None)


class _ToolConfig(Config):
    def validate(self) -> None:
        for index, each in enumerate(self.props.inputs or ()):
            if is_known([each.type, each.default]) and each.default not in (None, ""):
                try:
                    _check_default(each.type, each.default)
                except ValueError as error:
                    cause = f"the default of the input {each.name!r}: {error}"
                    raise InvalidValue(cause, "inputs", index, "default") from None


class SoftwareConfig(_ToolConfig):
    """A script, or other text for a server."""

    class Properties(_ToolProperties):
        config: str | None = prop("The text.", default=None)


class StructuredConfig(_ToolConfig):
    """A configuration that is a map."""

    class Properties(_ToolProperties):
        config: dict[str, Any] | None = prop("The map.", default=None)


class CloudConfig(Config):
    """A cloud-config document for cloud-init."""

    class Properties(Schema):
        cloud_config: dict[str, Any] | None = prop("The document, as a map.", default=None)

    def content(self) -> str:
        if not is_known(self.props.cloud_config):
            raise NotKnownYet
        # Through JSON, so that it is the same before and after it is stored, and has no aliases.
        document = json.loads(json.dumps(self.props.cloud_config))
        text = "#cloud-config\n" + yaml.dump(document, Dumper=_DUMPER)
        self.host.conceal(text, document)
        return text
