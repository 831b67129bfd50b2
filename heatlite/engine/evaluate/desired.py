"""The desired state of one resource: what the template asks for, with its functions resolved.

The planner compares this with the resource's stored record to decide what must change.
"""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from heatlite.plugin.resource import Resource
from heatlite.template.schema import Schema


# Not frozen, which would triple the cost of making one.
@dataclass(slots=True)
class DesiredResource:
    """One resource as the template asks for it, with its values resolved and checked.

    `type` is the type as written, and `implementation` is what the environment's
    `resource_registry` maps that to.
    """

    type: str
    implementation: str
    plugin: str
    kind: builtins.type[Resource]
    properties: Schema
    metadata: Any = None
    update_policy: Mapping[str, Any] = field(default_factory=dict)
    deletion_policy: str = "Delete"
    #: The id of an existing object that the resource only refers to, and never changes.
    external_id: Any = None
    #: The actions that the environment's `restricted_actions` forbid.
    restricted: frozenset[str] = frozenset()
    #: The id of an existing object that a move gives to the resource, to own from then on.
    takeover_id: str | None = None
    region: str | None = None
    #: Where its properties hold secrets.
    marks: dict[str, Any] | None = None

    @property
    def existing_id(self) -> Any:
        """The id of the existing object to use in place of creating one, or None."""
        return self.takeover_id if self.external_id is None else self.external_id
