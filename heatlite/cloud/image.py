"""Access to Glance: the collection of images.

A collection is the client for one kind of cloud object. The base class lists, creates, deletes and polls, and
this adds what Glance does differently. A marker is the label by which heatlite finds an object that it has
created.
"""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.cloud.errors import CloudError, Conflict, NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.marker_strategies import InMetadata, MarkerStrategy
from heatlite.cloud.rest_collection import RestCollection, in_batches
from heatlite.cloud.status import Status
from heatlite.cloud.watcher import Reading

_JSON_PATCH = {"Content-Type": "application/openstack-images-v2.1-json-patch"}


class Images(RestCollection):
    """Glance's images, with the calls that download, deactivate and share one."""

    noun, service, path, key, constraint = "image", "image", "/v2/images", None, "glance.image"
    #: The marker is in the image's properties, since Nova can set nothing else on a server's image.
    marker: MarkerStrategy = InMetadata(field=None)
    status = Status(
        ready=("active", "deactivated"),
        busy=("queued", "saving", "uploading", "importing"),
        failed=("killed", "deleted", "pending_delete"),
    )

    def listed(self, **query: Any) -> Iterable[Reading]:
        """List the images that match the query. Glance's filter for tags is named `tag`."""
        return super().listed(**{"tag" if k == "tags" else k: v for k, v in query.items()})

    def named(self, name: str) -> Iterable[Reading]:
        # Glance takes whatever precedes a colon for an operator.
        return self.matching(name=f"eq:{name}" if ":" in name else name)

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        """List the images with these ids, in few requests, for a poll."""
        for batch in in_batches(ids):
            yield from self.matching(id="in:" + ",".join(batch))

    def marked_by(self, marker: Marker) -> Iterable[Reading]:
        """List the project's images that carry a marker of the same stack."""
        # Another project may have published an image from a stack of the same name.
        return self.matching(owner=self.cloud.project_id, **self.marker.stack_filters(marker))

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Change an image's fields and properties. A value of None removes a property."""
        try:
            self._patch(object_id, fields)
        except Conflict:
            # Glance refuses to remove a missing property, as after a repeated request. Skip those.
            image = self.fetch(object_id)
            self._patch(object_id, {k: v for k, v in fields.items() if v is not None or k in image})

    def download(self, image_id: str, url: str) -> None:
        """Have Glance begin to fetch the data of a new image."""
        body = {"method": {"name": "web-download", "uri": url}}
        self.request("POST", image_id, "import", body=body)

    def set_active(self, image_id: str, is_active: bool) -> None:
        action = "reactivate" if is_active else "deactivate"
        self.request("POST", image_id, "actions", action, repeatable=True)

    def members(self, image_id: str) -> set[str]:
        """The projects that a shared image is shared with."""
        return {one["member_id"] for one in self.request("GET", image_id, "members")["members"]}

    def set_members(self, image_id: str, wanted: set[str]) -> None:
        """Share the image with exactly the `wanted` projects."""
        for member in sorted(self.members(image_id) ^ wanted):
            # Ignore the error that Glance gives if the member is already added, or already removed.
            # That happens when a request is sent again after a lost reply.
            with contextlib.suppress(Conflict if member in wanted else NotFound):
                if member in wanted:
                    body = {"member": member}
                    self.request("POST", image_id, "members", body=body, repeatable=True)
                else:
                    self.request("DELETE", image_id, "members", member)

    def explain(self, reading: Reading) -> str | None:
        """Return Glance's reason why the image's import failed, or None."""
        try:
            tasks = self.request("GET", reading["id"], "tasks")["tasks"]
        except CloudError:
            return None
        return next((task["message"] for task in tasks if task["status"] == "failure"), None)

    def _patch(self, image_id: str, fields: Mapping[str, Any]) -> None:
        changes = []
        for key, value in fields.items():
            change = {"op": "remove"} if value is None else {"op": "add", "value": value}
            changes.append({**change, "path": "/" + key.replace("~", "~0").replace("/", "~1")})
        if changes:
            self.request("PATCH", image_id, body=changes, headers=_JSON_PATCH, repeatable=True)
