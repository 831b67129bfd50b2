"""The resource type OS::Heat::DeployedServer, a machine outside Nova that takes deployments.

The resource creates no machine. Its handlers only keep up its `Feed`, the document that the machine's agent
polls for deployments.
"""

import uuid
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import HeatResource, Impact, Marker, Resource, Schema, attribute, prop
from heatlite.resources.nova.server_schema import SwiftData
from heatlite.resources.software.feed import Feed
from heatlite.scheduler import Task


class DeployedServer(Resource):
    """An existing machine outside Nova, as a target for software deployments.

    Give the attribute `os_collect_config` to the machine's agent yourself, and again after a change
    of `software_config_transport`.
    """

    resumable = True
    #: The machine stays, but its agent is cut off.
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        user_data_format = "SOFTWARE_CONFIG"

        name: str | None = prop("The machine's name.", default=None, update=True)
        metadata: dict[str, Any] | None = prop(
            "Labels.", default=None, update=True, deprecated="it has no effect without Nova"
        )
        software_config_transport: str = prop(
            "How the machine fetches its deployments.",
            default="POLL_SERVER_CFN",
            choices=("POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"),
            update=True,
        )
        deployment_swift_data: SwiftData = prop(
            "Where in Swift it finds them, with POLL_TEMP_URL.", default={}, update=True
        )

    @attribute("name", "string")
    def machine_name(self) -> str:
        """The name that was given, or else a generated one."""
        return str(self.props.name or self.recall("name") or self.physical_name)

    @attribute("os_collect_config", "map")
    def os_collect_config(self) -> dict[str, Any]:
        """The settings for the machine's deployment agent."""
        return Feed(self).agent_settings()

    def foresee(self) -> Iterable[str]:
        """Refuse a plan in which the agent could not use the `software_config_transport`."""
        Feed(self).check()
        return ()

    def claims(self) -> set[str]:
        """Tell the engine that only one server can poll the Swift object that the template names."""
        return Feed(self).claims()

    def is_healthy(self) -> bool:
        """Return True, since a replacement would void the settings that the machine was given."""
        return True

    def polled_metadata(self) -> Any:
        """Return the metadata that the machine gets when it polls the service."""
        return Feed(self).document()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return Feed(self).find(marker, key)

    def handle_create(self) -> Task:
        self.physical_id = str(uuid.UUID(self.host.unique_id))
        return Feed(self).open()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return Feed(self).open() if "software_config_transport" in changed else Feed(self).renew()

    def handle_metadata(self) -> Task:
        """Publish the metadata to the agent again, since a signal has changed it."""
        return Feed(self).renew()

    handle_reclaim = handle_metadata

    def handle_delete(self) -> Task:
        return Feed(self).close()

    def handle_release(self, contested: set[str]) -> None:
        """Delete the Swift object that the agent polls, so that a replacement can use its name."""
        Feed(self).release(contested)

    def handle_retain(self) -> None:
        Feed(self).retain()

    def handle_mark(self) -> None:
        Feed(self).mark()

    def handle_import(self, in_heat: HeatResource) -> None:
        self.remember("name", None if self.props.name else in_heat.attribute("name"))
        Feed(self).take_over(in_heat)

    def handle_adopt(self) -> None:
        Feed(self).adopt()
