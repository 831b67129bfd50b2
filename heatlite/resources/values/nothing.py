"""The resource type OS::Heat::None, which takes any properties and does nothing."""

import uuid
from typing import Any, ClassVar

from heatlite.plugin import Resource, Schema


class Nothing(Resource):
    """Takes any properties and does nothing. Every attribute is null.

    To switch a type off, map it to this one in the `resource_registry`.
    """

    resumable = True

    class Properties(Schema):
        open: ClassVar[bool] = True
        values_unused: ClassVar[bool] = True

    def handle_create(self) -> None:
        self.physical_id = str(uuid.UUID(self.host.unique_id))

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    def attribute(self, name: str, *path: Any) -> None:
        """Every attribute exists, and is null."""
