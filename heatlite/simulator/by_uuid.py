"""The base class for simulated Ironic's and Zun's objects, whose APIs call an object's id `uuid`."""

from dataclasses import dataclass
from typing import Any

from heatlite.simulator.api import Request
from heatlite.simulator.collection import Collection
from heatlite.simulator.state import CloudState, Document


@dataclass(eq=False, kw_only=True)
class ByUuid(Collection):
    """A collection that shows an object's id as `uuid`, and wraps no object in a key.

    A page's link to the following page is `next`.
    """

    key: str | None = None
    update_method: str = "PATCH"

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        shown = super().view(cloud, request, document)
        return {"uuid": shown.pop("id"), **shown}

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Any:
        page = super().index(cloud, request, *parents)
        links = page.pop(f"{self.plural}_links", ())
        return page | {"next": links[0]["href"]} if links else page
