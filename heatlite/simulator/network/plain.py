"""The base class for simulated Neutron's objects that lack its "standard attributes", which are a
description, tags, dates and a revision number.
"""

import dataclasses
from typing import Any

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import UNSET, Collection
from heatlite.simulator.network.base import Neutron
from heatlite.simulator.state import CloudState, Document


@dataclasses.dataclass(eq=False, kw_only=True)
class Plain(Neutron):
    """A collection of Neutron's whose objects have no standard description, tags, dates or revision."""

    common = {"create_only": {("project_id", "tenant_id"): UNSET}}
    dates: str | None = None

    def __post_init__(self) -> None:
        Collection.__post_init__(self)
        self.aliases = {"tenant_id": "project_id"}

    def update(self, cloud: CloudState, document: Document, /, **given: Any) -> None:
        Collection.update(self, cloud, document, **given)


def refuse_if_used(
    cloud: CloudState, document: Document, field: str, name: str, *kinds: str
) -> None:
    """Refuse with the error `name` if an object of those kinds has the document's id in `field`."""
    for kind in kinds:
        for user in cloud.where(kind, field, document["id"]):
            raise Refusal(409, f"{document['id']} is in use by {user['id']}.", name)
