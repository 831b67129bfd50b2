"""The resource type OS::Mistral::Workflow, which defines a workflow and runs it on a signal."""

import contextlib
import json
import uuid
from collections.abc import Iterable
from typing import Any

import yaml

from heatlite.plugin import (
    InvalidValue,
    NotFound,
    NotKnownYet,
    Schema,
    attribute,
    is_set,
    prop,
)
from heatlite.resources.mistral.api import Executions, Workflows
from heatlite.resources.unique_name import UniqueNameResource
from heatlite.scheduler import Task

Map = dict[str, Any]
_SHOWN = ("id", "workflow_name", "created_at", "updated_at", "state")


class _Policies(Schema):
    """The settings that a task can have itself, or get from `task_defaults`."""

    on_success: list[Any] | None = prop("The tasks that follow a success.", default=None)
    on_error: list[Any] | None = prop("The tasks that follow an error.", default=None)
    on_complete: list[Any] | None = prop("The tasks that follow either.", default=None)
    requires: list[Any] | None = prop("In a reverse workflow, what comes first.", default=None)
    retry: Map | None = prop("When and how often to try again.", default=None)
    wait_before: int | None = prop("Seconds to wait before it.", default=None)
    wait_after: int | None = prop("Seconds to wait after it.", default=None)
    pause_before: bool | None = prop("Whether the workflow pauses before it.", default=None)
    timeout: int | None = prop("Seconds after which it fails.", default=None)
    concurrency: int | None = prop("How many of its items run at once.", default=None)


class _Task(_Policies):
    """An entry of a workflow's `tasks`."""

    name: str = prop("Its name.")
    description: str | None = prop("What it is for.", default=None)
    action: str | None = prop("The action to run.", default=None)
    workflow: str | None = prop("The workflow to run instead.", default=None, refers=Workflows)
    input: Map | None = prop("What it passes to that.", default=None)
    publish: Map | None = prop("What it adds to the workflow's variables.", default=None)
    with_items: str | None = prop("The items for each of which it runs.", default=None)
    keep_result: bool | None = prop("Whether its result is stored.", default=None)
    target: str | None = prop("The executor that runs it.", default=None)
    join: str | None = prop("How many tasks it waits for: all, one or a number.", default=None)
    policies: Map | None = prop("More of its properties.", default=None)


def _to_mistral(task: Map) -> Map:
    """Translate a task from the template's keys to those of Mistral's language."""
    task = task | task.get("policies", {})
    if str(task.get("join")).isdecimal():
        task["join"] = int(task["join"])
    kept = {
        k: v for k, v in task.items() if k not in ("name", "policies") and v not in ([], {}, "")
    }
    return {key.replace("_", "-"): value for key, value in kept.items()}


def _from_mistral(task: Map) -> Map:
    return {key.replace("-", "_"): value for key, value in task.items()}


class Workflow(UniqueNameResource):
    """A workflow, which a signal runs once.

    The signal's `input` and `params` override those of the template. The executions that signals
    began are deleted with the workflow. A successor with the same `name` deletes it first.
    """

    collection = Workflows
    renamed = {"task_defaults": "task-defaults", "params": None, "use_request_body_as_input": None}
    attributes_altered_by = {"alarm_url": (), "executions": (), "data": {"input"}}

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None)
        type: str = prop("How tasks are ordered.", choices=("direct", "reverse"), update=True)
        description: str | None = prop("What it is for.", default=None, update=True, blank=None)
        tags: list[Any] | None = prop("Its tags.", default=None, update=True, blank=None)
        tasks: list[_Task] = prop("Its tasks.", min=1, update=True)
        task_defaults: _Policies | None = prop(
            "For every task.", default=None, update=True, blank=None
        )
        input: Map | None = prop(
            "Its inputs, with values for signals.", default=None, update=True, blank=None
        )
        output: Map | None = prop("What it returns.", default=None, update=True, blank=None)
        params: Map | None = prop("For signals: env, task_name...", default=None, update=True)
        use_request_body_as_input: bool | None = prop(
            "Whether a signal is the input, not a map of input and params.",
            default=None,
            update=True,
        )

    @attribute("alarm_url", "string", predictable=True)
    def alarm_url(self) -> str | None:
        """A signed URL that runs it; null if nothing serves that."""
        return self.host.signal_url("cfn")

    @attribute("data", "map")
    def data(self) -> Map:
        """Its name and input."""
        return {"name": self.physical_id, "input": self.props.input}

    @attribute("executions", "list", volatile=True)
    def executions(self) -> list[Map]:
        """The executions that signals began, the newest first."""
        found = map(self.cloud.collection(Executions).get, self.recall("executions", ()))
        return [
            {key: one.get(key) for key in _SHOWN}
            | {key: json.loads(one.get(key) or "{}") for key in ("input", "output")}
            for one in filter(None, found)
        ]

    def validate(self) -> None:
        props = self.props
        with contextlib.suppress(NotKnownYet):
            if props.type == "reverse" and not (props.params or {}).get("task_name"):
                raise InvalidValue("a reverse workflow needs a task_name in params", "type")
        with contextlib.suppress(NotKnownYet):
            names = [task.name for task in props.tasks]
            for at, task in enumerate(props.tasks):
                if task.name in names[:at]:
                    raise InvalidValue(f"two tasks are named {task.name!r}", "tasks", at)
                if is_set(task.action) == is_set(task.workflow):
                    raise InvalidValue("a task needs either action or workflow", "tasks", at)
                if props.type == "direct" and task.requires:
                    raise InvalidValue("requires is only for a reverse workflow", "tasks", at)
                if task.concurrency is not None and task.with_items is None:
                    raise InvalidValue("concurrency needs with_items", "tasks", at)

    def field_value(self, name: str, value: Any) -> Any:
        sent = super().field_value(name, value)
        if sent and name == "tasks":
            return {task["name"]: _to_mistral(task) for task in sent}
        if sent and name in ("input", "task_defaults"):
            sent = sorted(sent) if name == "input" else _to_mistral(sent)
        # Mistral refuses what is empty.
        return sent or None

    def property_value(self, name: str, actual: Any) -> Any:
        if name == "tasks":
            return [{"name": key, **_from_mistral(task)} for key, task in actual.items()]
        return _from_mistral(actual) if actual and name == "task_defaults" else actual

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name in ("input", "tags") and sent and actual:
            return sorted(map(str, sent)) == sorted(map(str, actual))
        return bool(sent == actual)

    def actual_fields(self) -> Map:
        definition = yaml.safe_load(self.record()["definition"])
        absent = {one.field: None for one in self.declared().values() if one.blank is None}
        return absent | {"type": "direct"} | definition.get(self.physical_id, {})

    def fields(self, names: Iterable[str] | None = None) -> Map:
        """Return all fields, since Mistral takes only a complete definition."""
        return super().fields()

    def handle_signal(self, details: Any) -> Task:
        props = self.props
        asked = {"input": details} if props.use_request_body_as_input else details or {}
        if not isinstance(asked, dict):
            raise InvalidValue("the signal must be a map")
        inputs, params = asked.get("input") or {}, asked.get("params") or {}
        if not (isinstance(inputs, dict) and isinstance(params, dict)):
            raise InvalidValue("the signal's input and params must be maps")
        if inputs.keys() - (props.input or {}):
            # The unknown name is the sender's text, and this message becomes an event.
            known = ", ".join(sorted(props.input or ())) or "none"
            raise InvalidValue(f"the signal has an input that the workflow lacks (it has {known})")
        run = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.host.unique_id} {self.host.signal_id}"))
        self.remember("executions", list(dict.fromkeys([run, *self.recall("executions", ())])))
        given = ((props.input or {}) | inputs, (props.params or {}) | params)
        executions = self.cloud.collection(Executions)
        yield from self.change(lambda: executions.start(run, self.physical_id, *given))

    def handle_delete(self) -> Task:
        for run in self.recall("executions", ()):
            with contextlib.suppress(NotFound):
                self.cloud.collection(Executions).request("DELETE", run, params={"force": "true"})
        yield from super().handle_delete()
