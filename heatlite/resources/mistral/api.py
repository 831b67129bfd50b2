"""The REST clients for Mistral's workflows, cron triggers and executions.

As under Heat, the id of a workflow or a cron trigger is its name.
"""

import json
from collections.abc import Mapping
from typing import Any

import yaml

from heatlite.plugin import ByFields, CloudError, NotFound, RestCollection, Status


class _Mistral(RestCollection):
    """The base of the clients for Mistral's objects."""

    service, key, id_key, filters, list_has_details = "workflow", None, "name", (), False
    marker = ByFields("name")

    def matching(self, **filters: Any) -> list[dict[str, Any]]:
        """Look a name up directly, since a list would also have other projects' public objects."""
        if filters.keys() == {"name"}:
            return list(filter(None, [self.get(filters["name"])]))
        return super().matching(**filters)


class Workflows(_Mistral):
    """Mistral's workflows. A create or an update takes all the fields of a definition."""

    noun, path, constraint = "workflow", "/v2/workflows", "mistral.workflow"

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return self.normalised(self._send("POST", fields["name"], fields)["workflows"][0])

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        self._send("PUT", object_id, fields)

    def _send(self, method: str, name: str, fields: Mapping[str, Any]) -> Any:
        # Pass the definition through JSON, so that the YAML has plain values and no aliases.
        spec = json.loads(json.dumps({k: v for k, v in fields.items() if k != "name"}))
        text = yaml.safe_dump({"version": "2.0", name: spec})
        # Mistral's answer is JSON, but labelled as text.
        headers = {"Content-Type": "text/plain", "Accept": "*/*"}
        return self.request(method, data=text, headers=headers)


class CronTriggers(_Mistral):
    noun, path = "cron trigger", "/v2/cron_triggers"


class Executions(_Mistral):
    noun, path, id_key, status_key = "execution", "/v2/executions", "id", "state"
    status = Status({"SUCCESS"}, busy={"IDLE", "RUNNING", "PAUSED"}, failed={"ERROR", "CANCELLED"})

    def start(self, object_id: str, workflow: str, inputs: Any, params: Any, **more: str) -> None:
        """Start an execution with that id. Repeating the call starts no second one."""
        body = {"id": object_id, "workflow_name": workflow, **more}
        body |= {"input": json.dumps(inputs), "params": json.dumps(params)}
        try:
            self.request("POST", body=body, repeatable=True)
        except NotFound as error:
            # During a delete, the engine would take NotFound for success.
            raise CloudError(str(error)) from None

    def explain(self, reading: Mapping[str, Any]) -> str | None:
        return reading.get("state_info")
