"""The resource types OS::Heat::SoftwareDeployment and OS::Heat::StructuredDeployment.

For each stack action that it acts on, a deployment makes a *run*. It adds its configuration, with
the input values filled in and a new id, to the document that the server's agent polls, and waits
for the agent's answer. An agent applies each id once, so a run keeps its id through a crash.
"""

import contextlib
import itertools
import json
import re
import time
import uuid
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    HeatResource,
    InvalidValue,
    NotKnownYet,
    Resource,
    Wait,
    attribute,
    is_known,
    select,
)
from heatlite.resources.nova.server import Server
from heatlite.resources.signals.mailbox import HasMailbox
from heatlite.resources.software import derived
from heatlite.resources.software.config import (
    Config,
    SoftwareConfig,
    blank_value,
    find_config,
)
from heatlite.resources.software.deployed_server import DeployedServer
from heatlite.resources.software.feed import Feed
from heatlite.resources.software.schema import DeploymentProperties, StructuredProperties
from heatlite.resources.software.transport import SignalTransport
from heatlite.scheduler import Task, wall_time

_STANDARD_OUTPUTS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")
_LINES_SHOWN = 5


class SoftwareDeployment(HasMailbox):
    """Has a server's agent apply a configuration. Its outputs become attributes.

    A `deploy_status_code` other than 0, or a value for an `error_output`, fails the deployment. The
    status of the resource and of the stack then ends with the last lines of `deploy_stderr`. Events
    are not encrypted, so they leave that text out. An answer is a JSON object of at most 1 MiB, and
    the service refuses one that nothing waits for.

    A failed deployment is run again in place, so no `DELETE` of an old one follows the new `CREATE`.
    With `TEMP_URL_SIGNAL` each run has its own URL, so a late answer never counts for a later run.
    The reference is an id even before the first run.

    After a crash the agent is not asked to run anything again, and an answer that came meanwhile
    counts. The action `DELETE` is skipped if the server is gone or in `ERROR`. The values of inputs
    are passed as they are, whatever their declared type.

    An adopted server's credentials ended with its former stack, so a deployment to it fails until
    it is replaced. The exception is a server with `POLL_TEMP_URL` that heatlite itself abandoned. A
    server that was imported from Heat keeps its agent.
    """

    service = "compute"
    resumable = True
    Properties = DeploymentProperties
    props: DeploymentProperties

    def validate(self) -> None:
        server = self._server()
        if server and is_known(server.props.user_data_format) and not Feed(server).is_wanted:
            cause = f"the server {server.host.path} needs user_data_format: SOFTWARE_CONFIG"
            raise InvalidValue(cause, "server")

    def foresee(self) -> Iterable[str]:
        """Refuse a plan in which the agent could not get or answer the deployment."""
        self._check_transports()
        self._config()
        if is_known(self.props.server) and self._server() is None:
            self.host.api.check_deployable(self.props.server)
            if self.host.api.query_url() is None:
                return [f"no guest will get this deployment: {self._unknown_server_message()}"]
        return []

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether an input with `replace_on_change` gets a new value."""
        if not self.host.created or not changed & {"config", "input_values"}:
            return False
        declared = self._config(after).record()["inputs"]
        if not (watched := [one for one in declared if one.get("replace_on_change")]):
            return False
        before = derived.values_of(self._inputs({}))
        now = derived.values_of(derived.inputs(watched, after.input_values or {}, {}))
        names = [one["name"] for one in watched]
        if not is_known([now[name] for name in names]):
            raise NotKnownYet
        return any(now[name] != before.get(name) for name in names)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        """Whether the update starts a new run, which alone changes the outputs."""
        if not changed:
            return False
        if attribute == "show" or changed & {"actions", "config"}:
            return True
        try:
            actions = list(self._actions())
        except (NotKnownYet, InvalidValue):
            return True
        return not is_known(actions) or "UPDATE" in actions

    def is_healthy(self) -> bool:
        """Return True, so that a failed run is repeated and the deployment is not replaced.

        A replacement would end with the old one's DELETE, which could undo what the new one had
        just set up.
        """
        return True

    def failure_detail(self) -> str | None:
        if "errors" not in self._run:
            return None
        found = [f"{name}: {self._answer[name]}" for name in self._run["errors"]]
        if stderr := str(self._answer.get("deploy_stderr") or ""):
            ending = " / ".join(stderr.strip().splitlines()[-_LINES_SHOWN:])
            # A secret of several lines would not be recognised in a part of the text.
            self.host.conceal(ending, stderr)
            found.append(f"its standard error ends with: {ending}")
        return "; ".join(found) or None

    # Actions

    def handle_create(self) -> Task:
        self.remember("server", self.props.server)
        self.physical_id = str(uuid.UUID(self.host.unique_id))
        yield from self._deploy("CREATE")

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        if changed and self.host.created:
            yield from self._deploy("UPDATE")

    def handle_suspend(self) -> Task:
        return self._deploy("SUSPEND")

    def handle_resume(self) -> Task:
        return self._deploy("RESUME")

    def handle_import(self, in_heat: HeatResource) -> None:
        shown = in_heat.attribute("show") or {}
        self._run["answer"] = shown.get("output_values")
        if server := self._server():
            Feed(server).assign(shown.get("config_id", ""), self.physical_id)

    def handle_adopt(self) -> None:
        if self.props.given():
            self.remember("server", self.props.server)
            self._run.setdefault("basis", None)

    def handle_delete(self) -> Task:
        # With no run on record, the deployment never began or the store's key is lost.
        if self._run and self._can_run_at_the_end():
            yield from self._deploy("DELETE")
        yield from self.mailbox.close()
        self.host.api.withdraw("deployment", self.physical_id or "")
        server = self.host.find(self.recall("server", ""))
        if isinstance(server, Server | DeployedServer):
            yield from Feed(server).withdraw(self.physical_id)

    def handle_retain(self) -> Task:
        return self.mailbox.close()

    def handle_signal(self, details: Any) -> None:
        if not self._run.get("is_open"):
            raise InvalidValue("the deployment is not waiting for an answer", kind="unawaited")
        self._take(details)

    # Attributes

    @attribute("deploy_stdout", "string")
    def stdout(self) -> Any:
        """What the last run wrote to its standard output."""
        return self._answer.get("deploy_stdout")

    @attribute("deploy_stderr", "string")
    def stderr(self) -> Any:
        """What the last run wrote to its standard error."""
        return self._answer.get("deploy_stderr")

    @attribute("deploy_status_code", "string")
    def status_code(self) -> Any:
        """The exit status of the last run."""
        return self._answer.get("deploy_status_code")

    @attribute("show", "map")
    def show(self) -> dict[str, Any]:
        """The last run: its action, the id of its derived configuration, and its outputs."""
        return {
            "id": self.physical_id,
            "server_id": self.props.server,
            "config_id": self._run.get("id"),
            "action": self._run.get("action"),
            "input_values": self.props.input_values or {},
            "output_values": self._answer,
        }

    def attribute(self, name: str, *path: Any) -> Any:
        if name not in self.attributes() and name in self.attribute_names():
            return select(self._answer.get(name), path)
        return super().attribute(name, *path)

    def attribute_names(self) -> list[str]:
        return [*_STANDARD_OUTPUTS, *(one["name"] for one in self._outputs)]

    # A run

    def applied(self, content: Any, values: dict[str, Any]) -> Any:
        """The configuration's content as the agent gets it."""
        return content or ""

    @property
    def _run(self) -> dict[str, Any]:
        """The stored state of the last run. `basis` is the action and properties that it is for."""
        return self.host.signal_data

    @property
    def _answer(self) -> dict[str, Any]:
        return self._run.get("answer") or {}

    def _deploy(self, action: str) -> Task:
        """Start a run for the action, or continue the same one after a crash, and wait for it."""
        run = self._run
        run.pop("errors", None)
        basis = json.dumps([action, self.props.as_dict()])
        if run.get("basis") != basis:
            # Each run has a mailbox of its own, so that a late answer counts for no later one.
            run.update(basis=None, is_open=False)
            self.host.save()
            yield from self.mailbox.close()
            if action not in self._actions():
                return
            self._check_transports()
            run.update(basis=basis, action=action, id=str(uuid.uuid4()), at=wall_time())
            run.update(answer=None, is_open=SignalTransport(self).expects_answer)
            self.host.save()
        try:
            yield from self._await_result()
        except (Exception, GeneratorExit) as error:
            # The published record is encrypted, so it may quote the guest.
            reason = "; ".join(filter(None, [str(error), self.failure_detail()]))
            self._publish("FAILED", reason or "Deployment cancelled.")
            raise
        self._publish("COMPLETE", "Outputs received" if run["answer"] is not None else "")

    def _await_result(self) -> Task:
        """Hand the run to the agent, wait for its answer, and raise if that reports a failure."""
        run, transport = self._run, SignalTransport(self)
        if run["answer"] is None:
            yield from self._post(self._derived())
        if run["is_open"]:
            wait = Wait(self._missing, poll=transport.is_polled, guest=self._success)
            yield from self.host.wait(wait)
        yield from transport.close(run["id"])
        if reasons := self._failure_reasons():
            run.update(basis=None, errors=self._error_outputs())
            raise CloudError(f"it failed on server {self.props.server}: {'; '.join(reasons)}")

    def _publish(self, status: str, reason: str, **more: Any) -> None:
        """Show the run's status in the service's API for software deployments."""
        outcome = {"status": status, "status_reason": reason, "output_values": self._run["answer"]}
        self.host.api.publish("deployment", self.show() | outcome | more)

    def _actions(self) -> Iterable[str]:
        config = self._config()
        if config.record()["group"] == "component" and isinstance(parts := config.content(), dict):
            return [action for one in parts.get("configs", ()) for action in one.get("actions", ())]
        return self.props.actions

    def _post(self, document: dict[str, Any]) -> Task:
        """Add the run's `document` to what the server's agent polls."""
        if server := self._server():
            if not Feed(server).is_open:
                raise CloudError(f"server {self.props.server} does not poll heatlite's deployments")
            yield from Feed(server).post(self.physical_id, document)
        else:
            self.host.api.check_deployable(self.props.server)
        self._publish("IN_PROGRESS", "Deploy data available", derived=document)

    def _inputs(self, built_in: dict[str, str]) -> list[dict[str, Any]]:
        declared = self._config().record()["inputs"]
        return derived.inputs(declared, self.props.input_values or {}, built_in)

    def _derived(self) -> dict[str, Any]:
        """Return the configuration as the agent gets it for this run, with its inputs' values."""
        run, config = self._run, self._config()
        built_in = {
            "deploy_server_id": self.props.server,
            "deploy_action": run["action"],
            "deploy_stack_id": f"{self.host.stack_name}/{self.host.stack_id}",
            "deploy_resource_name": self.name,
            **SignalTransport(self).open(run["id"]),
        }
        inputs, record = self._inputs(built_in), config.record()
        return {
            **record,
            "id": run["id"],
            "name": self.props.name or record["name"],
            "creation_time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run["at"])),
            "config": self.applied(config.content(), derived.values_of(inputs)),
            "inputs": inputs,
        }

    def _missing(self) -> str | None:
        """Describe whose answer is still awaited, or return None once it has come."""
        if self._run["is_open"]:
            self._fetch_answer()
        if not self._run["is_open"]:
            return None
        server = self._server()
        return f"the agent on server {server.host.path if server else self.props.server}"

    def _fetch_answer(self) -> None:
        """Take the agent's answer from Swift or Zaqar, if it is there."""
        try:
            for answer in itertools.islice(SignalTransport(self).answers(self._run["id"]), 1):
                self._take(answer)
        except CloudError as error:
            if not error.transient:
                raise
        except (ValueError, RecursionError):
            self._run.update(basis=None, is_open=False)
            raise CloudError("the agent's answer is not a JSON object") from None

    def _take(self, details: Any) -> None:
        """Store the agent's answer, which ends the wait."""
        if not isinstance(details, dict | None):
            raise InvalidValue("a deployment's answer is a JSON object of its outputs")
        self._run.update(answer=details or {}, is_open=False)
        self.host.save()

    def _success(self) -> list[tuple[Resource, Any]]:
        """What a simulated guest answers."""
        outputs = {
            one["name"]: "simulated" if one["type"] == "String" else blank_value(one["type"])
            for one in self._outputs
            if not one["error_output"]
        }
        return [
            (self, {**outputs, "deploy_stdout": "", "deploy_stderr": "", "deploy_status_code": 0})
        ]

    def _failure_reasons(self) -> list[str]:
        """Return why the answer is a failure.

        These reasons are stored in clear, so they quote no text.
        """
        found = [f"its output {name} reports an error" for name in self._error_outputs()]
        if (code := self._answer.get("deploy_status_code")) and code != "0":
            is_status = re.fullmatch("-?[0-9]{1,3}", str(code))
            found.append(f"exit status {code}" if is_status else "an exit status other than 0")
        return found

    def _error_outputs(self) -> list[str]:
        names = [one["name"] for one in self._outputs if one["error_output"]]
        return [name for name in names if self._answer.get(name)]

    # What it refers to

    def _config(self, props: Any = None) -> Config:
        reference = (props or self.props).config
        if found := find_config(self.host, reference):
            return found
        if reference:
            where = "project" if self.host.api.query_url() else "stack"
            raise InvalidValue(f"there is no configuration {reference!r} in this {where}", "config")
        return SoftwareConfig(self.name, host=self.host)

    @property
    def _outputs(self) -> list[dict[str, Any]]:
        return self._config().record()["outputs"]

    def _server(self) -> Server | DeployedServer | None:
        found = self.host.find(self.props.server)
        return found if isinstance(found, Server | DeployedServer) else None

    def _unknown_server_message(self) -> str:
        return f"{self.props.server!r} is not an OS::Nova::Server of this stack or a nested one"

    def _check_transports(self) -> None:
        """Raise `InvalidValue` unless the agent can both get the deployment and answer it."""
        transport, server = SignalTransport(self), self._server()
        transport.check_available()
        if server is None and is_known(self.props.server) and not self.host.signal_url("cfn"):
            raise InvalidValue(self._unknown_server_message(), "server")
        transport.check_served(server)

    def _can_run_at_the_end(self) -> bool:
        """Whether there is a DELETE action, and a working server that can still run it."""
        with contextlib.suppress(InvalidValue):
            server = self._server()
            if server and "DELETE" in self._actions():
                self._check_transports()
                return Feed(server).is_open and server.is_healthy()
            if self.host.api.query_url() and "DELETE" in self._actions():
                found = self.cloud.compute.servers.get(self.props.server)
                return found is not None and found["status"] != "ERROR"
        return False


class StructuredDeployment(SoftwareDeployment):
    """Deploys an `OS::Heat::StructuredConfig`, with an input's value in place of each `get_input`."""

    Properties = StructuredProperties
    props: StructuredProperties

    def validate(self) -> None:
        super().validate()
        if not isinstance(self.host.find(self.props.config), Config):
            return
        self.applied(self._config().content(), derived.values_of(self._inputs(derived.BUILT_IN)))

    def applied(self, content: Any, values: dict[str, Any]) -> Any:
        strict = self.props.input_values_validate == "STRICT"
        return derived.substituted(content or {}, self.props.input_key, values, strict)
