"""The resource type OS::Mistral::ExternalResource, which runs a workflow for each stack action."""

import json
import uuid
from typing import Any

from heatlite.plugin import (
    HeatResource,
    Impact,
    InvalidValue,
    Resource,
    Schema,
    attribute,
    find_id,
    is_known,
    prop,
)
from heatlite.resources.mistral.api import Executions, Workflows
from heatlite.scheduler import Task


class _Action(Schema):
    """The workflow to run for one stack action, with its parameters."""

    workflow: str = prop("The workflow to run.", refers=Workflows)
    params: dict[str, Any] = prop("Its parameters, such as env.", default={})


class _Actions(Schema):
    """The value of `actions`: a workflow for each stack action that needs one."""

    CREATE: _Action | None = prop("For a create.", default=None)
    UPDATE: _Action | None = prop("For a change of the input.", default=None)
    SUSPEND: _Action | None = prop("For a suspend.", default=None)
    RESUME: _Action | None = prop("For a resume.", default=None)
    DELETE: _Action | None = prop("For a delete.", default=None)


class ExternalResource(Resource):
    """Manages anything outside OpenStack, by running a workflow for each action.

    Each workflow runs once, even across a crash, and finds the outputs of the earlier ones in its
    env as `heat_extresource_data`. The resource's id is the output `resource_id` of the create, if
    it has one. The executions stay in Mistral as history.

    A plan counts a delete as erasing data, since it cannot tell what the workflow does.
    `always_update: true` is refused: change an input instead.
    """

    # Nothing says what a workflow deletes.
    service, resumable, loss = "workflow", True, Impact.ERASES

    class Properties(Schema):
        actions: _Actions = prop("The workflow for each action.")
        input: dict[str, Any] = prop("The input of every workflow.", default={}, update=True)
        description: str = prop("The description of the executions.", default="Heat managed")
        replace_on_change_inputs: list[Any] = prop("Inputs whose change replaces it.", default=[])
        always_update: bool = prop("Only false is supported.", default=False)

    @attribute("output", "map")
    def output(self) -> dict[str, Any]:
        """The outputs of its workflows so far, merged."""
        return dict(self.host.signal_data.get("outputs", {}))

    def validate(self) -> None:
        if self.props.always_update is True:
            cause = "always_update is not supported: change an input to run the UPDATE workflow"
            raise InvalidValue(cause, "always_update")

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        names, old = self.props.replace_on_change_inputs, self.props.input
        new = after.input if isinstance(after.input, dict) else dict.fromkeys(names, after.input)
        return any(not is_known(new.get(x)) or new.get(x) != old.get(x) for x in names)

    def handle_create(self) -> Task:
        return self._run("CREATE")

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self._run("UPDATE")

    def handle_suspend(self) -> Task:
        return self._run("SUSPEND")

    def handle_resume(self) -> Task:
        return self._run("RESUME")

    def handle_delete(self) -> Task:
        executions = self.cloud.collection(Executions)
        if self.host.created or ((first := self.recall("first")) and executions.get(first)):
            yield from self._run("DELETE")

    def handle_import(self, in_heat: HeatResource) -> None:
        # Heat gives the outputs as JSON text.
        self.host.signal_data["outputs"] = json.loads(in_heat.attribute("output") or "{}")

    def _run(self, action: str) -> Task:
        """Run the action's workflow.

        The execution's id is stored first, so that it does not run again after a crash.
        """
        memory, executions = self.host.signal_data, self.cloud.collection(Executions)
        request = [action, self.props.input]
        if "run" in memory and memory["run"]["request"] != request:
            yield from self._finish()
        if not (step := getattr(self.props.actions, action)):
            return
        run = memory.setdefault("run", {"id": str(uuid.uuid4()), "request": request})["id"]
        self.remember("first", self.recall("first", run))
        params = dict(step.params)
        if action != "CREATE":
            params["env"] = params.get("env", {}) | {"heat_extresource_data": self.output()}
        workflow = find_id(self, Workflows, step.workflow)
        executions.start(
            run, workflow, self.props.input, params, description=self.props.description
        )
        record = yield from self._finish()
        if not record or record["state"] != "SUCCESS":
            raise executions.bad_state(record or {"id": run, "state": "DELETED"})

    def _finish(self) -> Task:
        """Wait for the latest execution, and keep its outputs.

        They are saved when the action ends.
        """
        memory, executions = self.host.signal_data, self.cloud.collection(Executions)
        run, (action, _) = memory["run"]["id"], memory["run"]["request"]
        ends = ("SUCCESS", "ERROR", "CANCELLED")
        yield from executions.until(run, lambda one: not one or one["state"] in ends)
        if (record := executions.get(run)) and record["state"] == "SUCCESS":
            memory["outputs"] = self.output() | json.loads(record["output"] or "{}")
            if action == "CREATE":
                self.physical_id = str(memory["outputs"].get("resource_id") or run)[:255]
        del memory["run"]
        return record
