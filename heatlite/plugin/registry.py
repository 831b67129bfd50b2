"""`Registry`, in which the engine looks up resource types and custom constraints by name.

They come from installed packages' entry points, and tests may pass in more.
"""

from collections.abc import Mapping
from typing import Any

from heatlite.cloud.collection import Collection
from heatlite.plugin.constraint import Constraint
from heatlite.plugin.entry_points import Plugins, ResourceTypes
from heatlite.plugin.resource import Resource
from heatlite.plugin.settings import ApplianceSettings
from heatlite.plugin.stack import StackResource, TemplateStack
from heatlite.template.faults import InvalidValue

#: Stored as the plugin of a resource whose type is a template file.
TEMPLATE = "template"
#: Follows a type's name in the stored plugin of its snapshots.
SNAPSHOT = "#snapshot"
#: Follows a type's name in the stored plugin of a resource that stands for another root stack.
EXTERNAL = "#external"


class Registry:
    """Looks up resource types and custom constraints by name: the installed ones and any passed in."""

    def __init__(
        self,
        types: Mapping[str, type[Resource]] | None = None,
        constraints: Mapping[str, Constraint] | None = None,
        appliances: ApplianceSettings | None = None,
    ) -> None:
        self.appliances = appliances or ApplianceSettings()
        self.types = ResourceTypes(types or {})
        self.constraints = Plugins("heatlite.constraints", "custom constraint", constraints or {})

    def constraint(self, name: str | type[Collection]) -> Constraint:
        """The custom constraint of that name, or for that collection. Raises `InvalidValue`."""
        found: Any = self.constraints[name] if isinstance(name, str) else name
        return Constraint.exists(found) if isinstance(found, type) else found

    def are_same(self, stored: str, wanted: str) -> bool:
        """Whether two plugin names lead to the same class, as a type's former and present names do."""
        if stored == wanted:
            return True
        try:
            return self.plugin(stored) is self.plugin(wanted)
        except InvalidValue:
            return False

    def plugin(self, name: str) -> type[Resource]:
        """The class behind a stored plugin name. Raises `InvalidValue`."""
        if name == TEMPLATE:
            return TemplateStack
        found = self.types.checked(name.removesuffix(SNAPSHOT).removesuffix(EXTERNAL))
        if name.endswith(EXTERNAL) and issubclass(found, StackResource) and found.External:
            return found.External
        return found.Snapshot if name.endswith(SNAPSHOT) and found.Snapshot else found
