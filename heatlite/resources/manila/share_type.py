"""The resource type OS::Manila::ShareType, a kind of share that an administrator offers."""

from collections.abc import Callable
from typing import Any

from heatlite.plugin import Schema, patiently, prop
from heatlite.resources.manila.api import ShareTypes
from heatlite.resources.unique_name import UniqueNameResource
from heatlite.scheduler import Task

#: The properties that Manila keeps among the extra specs.
_SPECS = ("driver_handles_share_servers", "snapshot_support")


class ShareType(UniqueNameResource):
    """A kind of share that users can ask for. It needs an administrator.

    A replacement under the same name deletes the old type first, which Manila refuses while shares
    have it.
    """

    collection = ShareTypes

    class Properties(Schema):
        name: str = prop("Its name, which is unique in the cloud.")
        driver_handles_share_servers: bool = prop(
            "Whether its shares get servers on a share network.", field=None
        )
        snapshot_support: bool = prop("Whether they can have snapshots.", default=True, field=None)
        is_public: bool = prop(
            "Whether every project may use it.", default=True, field="share_type_access:is_public"
        )
        extra_specs: dict[str, Any] | None = prop(
            "What else a back end must offer.", default=None, update=True, shared=True
        )

    def field_value(self, name: str, value: Any) -> Any:
        if name != "extra_specs":
            return value
        specs = {key: getattr(self.props, key) for key in _SPECS} | (value or {})
        return {key: str(item) for key, item in specs.items()}

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        # A client that sent a boolean has left it in the database's spelling.
        return actual in {"True": ("True", "true", "1"), "False": ("False", "false", "0")}.get(
            sent, (sent,)
        )

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means that the name is taken."""
        return patiently(call, passing=lambda error: False)
