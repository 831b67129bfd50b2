"""The resource type OS::Mistral::CronTrigger, which runs a workflow at set times."""

import json
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import InvalidValue, NotFound, Schema, field_attribute, prop
from heatlite.resources.mistral.api import CronTriggers, Workflows
from heatlite.resources.unique_name import UniqueNameResource


class _Run(Schema):
    """The value of `workflow`: the workflow that the trigger runs, and its input."""

    name: str = prop("The workflow.", refers=Workflows)
    input: dict[str, Any] | None = prop("Its input.", default=None)


class CronTrigger(UniqueNameResource):
    """Runs a workflow at set times.

    Mistral deletes the trigger after its last run, and heatlite does not make it again.
    """

    collection = CronTriggers
    renamed = {"first_time": "first_execution_time", "count": "remaining_executions"}

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None)
        workflow: _Run = prop("What it runs.")
        pattern: str | None = prop("When, for cron.", default=None, constraint="cron_expression")
        first_time: str | None = prop("The first time: YYYY-MM-DD HH:MM in UTC.", default=None)
        count: int | None = prop("How many times it runs.", default=None)

    next_time = field_attribute("next_execution_time", "string", "When it runs next.")
    remaining = field_attribute("remaining_executions", "integer", "How many runs are left.")

    def validate(self) -> None:
        if self.props.pattern is None and self.props.first_time is None:
            raise InvalidValue("it needs pattern or first_time")

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields()
        run = fields.pop("workflow")
        inputs = json.dumps(run.get("input", {}))
        return fields | {"workflow_name": run["name"], "workflow_input": inputs}

    def record(self) -> dict[str, Any]:
        """Return the trigger. One with a limited number of runs that is gone counts as finished."""
        try:
            return super().record()
        except NotFound:
            if self.props.pattern and not self.props.count:
                raise
            return {"name": self.physical_id, "remaining_executions": 0}
