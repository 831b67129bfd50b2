"""The properties of the software deployment types and of the deployment group types."""

from typing import Any

from heatlite.plugin import Schema, prop


class _Shared(Schema):
    """The properties of every deployment and deployment group."""

    config: str | None = prop("The configuration to apply.", default=None, update=True)
    input_values: dict[str, Any] | None = prop(
        "Values for the configuration's inputs.", default=None, update=True
    )
    actions: list[Any] = prop(
        "When to apply it. A component has its own actions instead.",
        default=["CREATE", "UPDATE"],
        choices=("CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME"),
        update=True,
    )
    name: str | None = prop(
        "Its name on the server, whose agent goes through deployments in the order of their names.",
        default=None,
        update=True,
    )
    signal_transport: str = prop(
        "How the agent answers. With NO_SIGNAL, nothing waits for it.",
        default="CFN_SIGNAL",
        choices=("CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL"),
    )


class _Structured(Schema):
    """The further properties of the structured types."""

    input_key: str = prop("The key that stands for an input's value.", default="get_input")
    input_values_validate: str = prop(
        "STRICT refuses an input that is neither declared nor given. LAX makes it null.",
        default="LAX",
        choices=("LAX", "STRICT"),
    )


class DeploymentProperties(_Shared):
    """The properties of OS::Heat::SoftwareDeployment."""

    server: str = prop("The server, whose user_data_format is SOFTWARE_CONFIG.")


class StructuredProperties(DeploymentProperties, _Structured):
    """The properties of OS::Heat::StructuredDeployment."""


class GroupProperties(_Shared):
    """The properties of OS::Heat::SoftwareDeploymentGroup."""

    servers: dict[str, Any] = prop("The servers, each under a name for its member.", update=True)


class StructuredGroupProperties(GroupProperties, _Structured):
    """The properties of OS::Heat::StructuredDeploymentGroup."""
