"""The resource types OS::Heat::SoftwareConfig, StructuredConfig and CloudConfig, and their base.

A change makes a new configuration, whose new id updates the resources that refer to it.
"""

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


class Config(Resource):
    """The base of configurations. Its reference stands for its text in user data and MIME parts."""

    resumable = True

    def content(self) -> Any:
        return self.props.config

    def handle_create(self) -> None:
        self.physical_id = str(uuid.UUID(self.host.unique_id))
        self.host.api.publish("config", self.show())

    def handle_adopt(self) -> None:
        if self.props.given() and self.host.api.config(self.physical_id) is None:
            self.host.api.publish("config", self.show())

    def handle_delete(self) -> None:
        self.host.api.withdraw("config", self.physical_id)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    @attribute("config", "string", predictable=True)
    def config(self) -> Any:
        """The configuration."""
        return self.content()

    @attribute("show", "map", predictable=True)
    def show(self) -> dict[str, Any]:
        """The configuration with its id, group, options, inputs and outputs."""
        if self.physical_id is None:
            raise NotKnownYet
        return {"id": self.physical_id, **self.record(), "config": self.content()}

    def record(self) -> dict[str, Any]:
        """Return the configuration as an agent gets it, without its content."""
        given = self.props.as_dict()
        return {
            # Agents sort by the name, so it is never shortened.
            "name": f"{self.host.stack_name}-{self.name}-{self.host.unique_id[:12]}",
            "group": given.get("group", "Heat::Ungrouped"),
            "options": given.get("options", {}),
            "inputs": [_input_record(one) for one in given.get("inputs", ())],
            "outputs": [{"description": "", **one} for one in given.get("outputs", ())],
        }


class _Published(Config):
    """A configuration that the service keeps for the project, outside this root stack."""

    shown: dict[str, Any]

    def content(self) -> Any:
        return self.shown["config"]

    def record(self) -> dict[str, Any]:
        shown = self.shown
        return {
            "name": shown["name"] or "",
            "group": shown["group"] or "Heat::Ungrouped",
            "options": shown["options"],
            "inputs": [{"default": blank_value(one["type"]), **one} for one in shown["inputs"]],
            "outputs": shown["outputs"],
        }


def find_config(host: Host, reference: Any) -> Config | None:
    """Return the configuration with that reference, from the stack or else the project, or None."""
    if isinstance(found := host.find(reference), Config):
        return found
    if not (isinstance(reference, str) and (shown := host.api.config(reference))):
        return None
    published = _Published(reference, host=host)
    published.shown = shown
    return published


def config_text(host: Host, value: str) -> str:
    """The text of the configuration that `value` refers to. Any other value is text already."""
    if (found := find_config(host, value)) is None:
        return value
    content = found.content()
    if not isinstance(content, str | None):
        host.conceal(text := json.dumps(content), content)
        return text
    return content or ""


class Input(Schema):
    """An entry of a configuration's `inputs`."""

    name: str = prop("Its name.")
    type: str = prop("Its type.", default="String", choices=[*_TYPES])
    description: str | None = prop("What it is for.", default=None)
    default: Any = prop("Its value if a deployment gives none.", default=None)
    replace_on_change: bool = prop("A new value replaces the deployment.", default=False)


class Output(Schema):
    """An entry of a configuration's `outputs`."""

    name: str = prop("Its name.")
    type: str = prop("Its type.", default="String", choices=[*_TYPES])
    description: str | None = prop("What it is for.", default=None)
    error_output: bool = prop("A value means that the deployment failed.", default=False)


def blank_value(type_name: str) -> Any:
    return {"Number": 0, "CommaDelimitedList": [], "Json": {}, "Boolean": False}.get(type_name, "")


def _input_record(given: dict[str, Any]) -> dict[str, Any]:
    record = {"description": "", **given, "default": _typed(given["type"], given.get("default"))}
    if not record["replace_on_change"]:
        del record["replace_on_change"]
    return record


def _typed(type_name: str, value: Any) -> Any:
    """Convert an input's default to its type.

    As in Heat, `Json` takes anything, and `String` and `Boolean` take less than a parameter does.
    """
    if not is_known([type_name, value]) or value == "":
        return value
    if value is None:
        return blank_value(type_name)
    if type_name == "String" and not isinstance(value, str | int):
        raise ValueError("must be a string")
    if type_name == "Boolean" and str(value).lower() not in ("true", "false"):
        raise ValueError("must be true or false")
    return value if type_name == "Json" else convert_parameter(_TYPES[type_name], value)


class Interface(Schema):
    """The properties that say what a deployment passes to a configuration and gets back."""

    options: dict[str, Any] | None = prop("Options for the tool that applies it.", default=None)
    inputs: list[Input] | None = prop("What a deployment passes in.", default=None)
    outputs: list[Output] | None = prop("What a deployment reports.", default=None)


class _ToolProperties(Interface):
    """The properties of a configuration that one tool on the server applies."""

    group: str = prop("The tool on the server that applies it.", default="Heat::Ungrouped")


class ToolConfig(Config):
    """A configuration with inputs and outputs, for a deployment."""

    def validate(self) -> None:
        for index, each in enumerate(self.props.inputs or ()):
            try:
                _typed(each.type, each.default)
            except ValueError as error:
                cause = f"the default of the input {each.name!r}: {error}"
                raise InvalidValue(cause, "inputs", index, "default") from None


class SoftwareConfig(ToolConfig):
    """A script, or other text for a server."""

    class Properties(_ToolProperties):
        config: str | None = prop("The text.", default=None)


class StructuredConfig(ToolConfig):
    """A configuration that is a map, for a tool that reads JSON or YAML. As text, it is JSON."""

    class Properties(_ToolProperties):
        config: dict[str, Any] | None = prop("The map.", default=None)


class CloudConfig(Config):
    """A cloud-config document for cloud-init."""

    class Properties(Schema):
        cloud_config: dict[str, Any] | None = prop("The document, as a map.", default=None)

    def content(self) -> str:
        if not is_known(self.props.cloud_config):
            raise NotKnownYet
        # Pass it through JSON, so that the text is the same after it is stored, and has no aliases.
        document = json.loads(json.dumps(self.props.cloud_config))
        # Heat writes with libyaml, which ends and folds some documents unlike PyYAML itself.
        text = "#cloud-config\n" + yaml.dump(document, Dumper=yaml.CSafeDumper)
        self.host.conceal(text, document)
        return text
