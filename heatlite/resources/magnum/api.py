"""The REST clients for Magnum's clusters and cluster templates, which its resource types use."""

from collections.abc import Mapping
from typing import Any

from heatlite.plugin import ByFields, InName, RestCollection, Status

_DONE = ("CREATE", "UPDATE", "RESUME", "RESTORE", "ROLLBACK", "SNAPSHOT", "CHECK", "ADOPT")


class _Magnum(RestCollection):
    """The base of the clients for Magnum's objects."""

    service, key, id_key, filters = "container-infrastructure-management", None, "uuid", ()


class ClusterTemplates(_Magnum):
    noun, path = "cluster template", "/v1/clustertemplates"
    constraint, marker = "magnum.cluster_template", InName()

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        # A patch holds text, even for a boolean.
        patch = [{"op": "replace", "path": f"/{k}", "value": str(v)} for k, v in fields.items()]
        self.request("PATCH", object_id, body=patch, repeatable=True)


class Clusters(_Magnum):
    noun, path, list_has_details = "cluster", "/v1/clusters", False
    marker = ByFields("name", "cluster_template_id")
    status = Status(
        ready=[f"{action}_COMPLETE" for action in _DONE],
        busy={"CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"},
        failed={"CREATE_FAILED"},
        deleting={"DELETE_IN_PROGRESS", "DELETE_COMPLETE"},
        stuck={"UPDATE_FAILED", "DELETE_FAILED", "ROLLBACK_FAILED", "RESUME_FAILED"},
    )

    def resize(self, object_id: str, group: str | None, count: int) -> None:
        """Set the size of a node group, by default the workers'."""
        body = {"node_count": count} | ({"nodegroup": group} if group else {})
        # Older releases do not know their service by its official type.
        options = {"headers": {"OpenStack-API-Version": "container-infra 1.7"}, "repeatable": True}
        self.request("POST", object_id, "actions", "resize", body=body, **options)

    def explain(self, reading: Mapping[str, Any]) -> str | None:
        return reading.get("status_reason")
