"""The base class and checks for simulated Neutron's add-on projects, such as FWaaS and SFC."""

import dataclasses

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import UNSET, Collection
from heatlite.simulator.network.base import Neutron
from heatlite.simulator.state import CloudState, Document


@dataclasses.dataclass(eq=False, kw_only=True)
class AddOn(Neutron):
    """A collection of a Neutron add-on project.

    Its objects have no tags, dates or revision, and a description only if their fields list one.
    """

    common = {"create_only": {("project_id", "tenant_id"): UNSET}}
    dates: str | None = None

    def update(self, cloud: CloudState, document: Document, /, **given: object) -> None:
        Collection.update(self, cloud, document, **given)


def holders(cloud: CloudState, kind: str, field: str, object_id: str) -> list[Document]:
    """Return copies of the objects of that kind whose `field` is that id, or lists it."""
    found = cloud.scan(kind, holding=object_id)
    return [one for one in found if object_id in (one[field] or ())]


def check_unused(cloud: CloudState, document: Document, noun: str, kind: str, *fields: str) -> None:
    """Refuse the request if an object of that kind refers to `document` in one of `fields`."""
    if any(holders(cloud, kind, field, document["id"]) for field in fields):
        name = f"{noun.title().replace(' ', '')}InUse"
        raise Refusal(409, f"{noun} {document['id']} is being used.", name)
