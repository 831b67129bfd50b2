"""`Stacks`, the one interface through which commands use the engine, in their own process or remotely.

Each public method of `Stacks` is also a route of the service and a method of its client, both made
from its signature. So to add one:

- give it a docstring, and annotate its parameters and result with plain data: dataclasses, enums,
  lists, maps and scalars. Never return a stored record, which holds secrets and credentials;
- name the parameter `requester` if it reports progress or asks anything;
- pass a stored definition through `_without_site` before it is shown or amended, and a user's
  through `_with_site` before it is used;
- add its rule `heatlite:METHOD` to `api/auth/policy.py`.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from heatlite.cloud.heat import HeatStack
from heatlite.engine.engine import Engine
from heatlite.engine.migrate import heat_inputs, heat_records, importing, transfer
from heatlite.engine.migrate.agents import Destination
from heatlite.engine.migrate.discovery import Discovery
from heatlite.engine.plan import saved
from heatlite.engine.plan.consent import Requester
from heatlite.engine.plan.describe import Plan
from heatlite.engine.plan.drift import Drift
from heatlite.engine.plan.request import Request, RunOptions, UserRequest
from heatlite.engine.query import history
from heatlite.engine.query.details import (
    Imported,
    ResourceDetails,
    ResourceSummary,
    Result,
    StackDetails,
)
from heatlite.engine.query.history import RevisionView
from heatlite.engine.query.reader import StackReader
from heatlite.engine.query.views import StackView
from heatlite.engine.session import Outcome
from heatlite.engine.state import loading
from heatlite.engine.state.preconditions import Busy
from heatlite.errors import Refused
from heatlite.template.amending import amend_checked
from heatlite.template.definition import Definition


@dataclass(frozen=True)
class SavedPlan:
    """A plan, and the content of the file that saves it."""

    plan: Plan
    #: The content of the file for `apply_saved`. None if the plan is refused.
    file: dict[str, Any] | None


class Stacks(StackReader):
    """Everything that a command can do with stacks. The methods take and return plain data."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.services.store)
        self._engine, self._limits = engine, engine.services.limits

    # Reading

    def show(self, name: str, refresh: bool = False) -> StackDetails:
        """Show a stack. With `refresh`, outputs that the cloud can change by itself are read again."""
        return StackDetails.of(self._engine.refreshed(name)) if refresh else super().show(name)

    def resource(self, name: str, path: str) -> ResourceDetails:
        """Show one resource, with its properties and attributes. Secrets are masked."""
        return self._engine.resource(name, path)

    def history(self, name: str) -> list[RevisionView]:
        """List the revisions of a stack, or of the last deleted one with its name, oldest first."""
        return history.revisions(self._store, name)

    def revision(self, name: str, number: int) -> tuple[RevisionView, Plan | None]:
        """Show one revision, and the plan that it carried out if it has one."""
        return history.revision(self._store, name, number)

    def definition(self, name: str, revision: int | None = None) -> Definition:
        """Give the template, files and values of a stack or of one revision, with secrets in clear."""
        return self._without_site(self._engine.definition(name, revision))

    def drift(self, name: str) -> list[Drift]:
        """List how the cloud differs from what the stack last applied."""
        return self._engine.drift(name)

    def discover(self, match: str | None = None) -> Discovery:
        """Write a template for the project's objects that no stack holds."""
        return self._engine.discover(match)

    # Planning and applying

    def plan(self, name: str, request: UserRequest) -> Plan:
        """Show what `apply` would change."""
        return self._engine.plan(name, self._request(name, request))

    def save_plan(self, name: str, request: UserRequest, message: str | None = None) -> SavedPlan:
        """Make a plan, and a sealed file with which `apply_saved` does exactly that."""
        complete = dataclasses.replace(self._request(name, request), message=message)
        plan, recorded = self._engine.plan_for_review(name, complete)
        return SavedPlan(plan, None if plan.refusal else saved.to_file(self._store, plan, recorded))

    def apply(
        self, name: str, request: UserRequest, options: RunOptions, requester: Requester
    ) -> Result:
        """Create or update a stack, or continue an interrupted change."""
        complete = dataclasses.replace(self._request(name, request), **vars(options))
        return self._run(self._engine.apply, name, complete, requester)

    def apply_saved(
        self, name: str, file: Any, file_name: str, options: RunOptions, requester: Requester
    ) -> Result:
        """Carry out the `file` that `save_plan` gave, exactly or not at all."""
        request = saved.from_file(self._store, file, file_name, name)
        try:
            self._engine.refuse_if_busy(name)
        except Busy:
            cause = f"another command is working on stack {name!r}, so the plan is void"
            raise Refused(cause) from None
        options = dataclasses.replace(options, message=options.message or request.message)
        complete = dataclasses.replace(request, **vars(options))
        return self._run(self._engine.apply, name, complete, requester)

    def restart(self, name: str, path: str, wait_again: bool, requester: Requester) -> Result:
        """Replace a resource and all that depends on it."""
        return self._run(self._engine.restart, name, path, requester, wait_again)

    def delete(self, name: str, requester: Requester) -> Result:
        """Delete a stack and all that it built."""
        return self._run(self._engine.delete, name, requester)

    # Moving in and out

    def abandon(self, name: str, requester: Requester) -> Result:
        """Forget a stack and leave its objects, once the requester has saved the data for `adopt`."""

        def save(data: dict[str, Any]) -> None:
            has_files = "files" in data
            requester.save(
                transfer.with_definition(data, self._without_site) if has_files else data
            )

        return self._run(self._engine.abandon, name, save, requester)

    def adopt(self, name: str, data: Any, requester: Requester) -> Result:
        """Build a stack around the objects of an abandoned one."""
        complete = transfer.with_definition(data, self._with_site)
        return self._run(self._engine.adopt, name, complete, requester)

    def import_from_heat(
        self,
        name: str,
        given: Definition,
        url: str | None,
        dry_run: bool,
        requester: Requester,
        service: Destination | None = None,
    ) -> Imported:
        """Take a running stack out of the Heat at `url`. `given` has no template: it holds values
        for the parameters that Heat hides, and environments to go before the stack's own.
        `service` is the one whose store this is, if any."""
        services = self._engine.services
        if self._store.project not in ("", own_project := services.cloud.project_id):
            raise Refused(f"log in to project {self._store.project}, not to {own_project}")
        source = HeatStack.find(services.cloud, name, url)
        shown = importing.check_importable(services, source)
        definition = self._with_site(heat_inputs.read_definition(source, given, requester))
        tree = importing.build_in_memory(services, source, shown, definition, requester, service)
        if not dry_run:
            requester.check(tree.root)
            importing.keep(services, tree)
        resources = [ResourceSummary.of(str(address), row) for address, row in tree.visible()]
        return Imported(StackDetails.of(StackView(tree.root, tree.secrets)), resources)

    def is_held_by_heat(self, name: str) -> bool:
        """Whether there is an imported stack of that name, of which Heat may still have a record."""
        return any(root.heat_records for root in self._store.roots(name))

    def retire_in_heat(self, name: str) -> list[str]:
        """Have Heat abandon its record of an imported stack. Returns words for each object that
        Heat has added since the import, and that nothing manages any more."""
        return heat_records.retire(self._engine.services, loading.load_tree(self._store, name))

    # Snapshots

    def snapshot(self, name: str, snapshot: str, requester: Requester) -> Result:
        """Take a snapshot."""
        return self._run(self._engine.snapshot, name, snapshot, requester)

    def restore(self, name: str, snapshot: str, requester: Requester) -> Result:
        """Go back to a snapshot's template and data."""
        return self._run(self._engine.restore, name, snapshot, requester)

    def delete_snapshot(self, name: str, snapshot: str, requester: Requester) -> Result:
        """Delete a snapshot."""
        return self._run(self._engine.delete_snapshot, name, snapshot, requester)

    # Other actions

    def suspend(self, name: str, requester: Requester) -> Result:
        """Suspend a stack's resources."""
        return self._run(self._engine.perform, name, "suspend", requester)

    def resume(self, name: str, requester: Requester) -> Result:
        """Resume a suspended stack."""
        return self._run(self._engine.perform, name, "resume", requester)

    def check(self, name: str, requester: Requester) -> Result:
        """Check that each resource is healthy."""
        return self._run(self._engine.perform, name, "check", requester)

    def mark_unhealthy(self, name: str, path: str, reason: str | None) -> None:
        """Have the next apply replace a resource. A null `reason` takes the mark off."""
        self._engine.mark_unhealthy(name, path, reason)

    def protect(self, name: str, path: str = "") -> None:
        """Have a stack, or what is at `path` in it, refuse all that would erase it."""
        self._engine.protect(name, path, is_on=True)

    def unprotect(self, name: str, path: str = "") -> None:
        """Lift protection, or make an exception within it."""
        self._engine.protect(name, path, is_on=False)

    def signal(self, name: str, path: str, details: Any, requester: Requester) -> None:
        """Send a signal to a resource, and wait until it is handled."""
        self._engine.signal(name, path, details, requester)

    def cancel(self, name: str, rollback: bool | None, requester: Requester) -> None:
        """Stop the operation under way. With a null `rollback`, it rolls back if it was started so."""
        self._engine.cancel(name, rollback, requester)

    def clear_hook(self, name: str, path: str, hook: str | None = None) -> list[str]:
        """Let a paused resource go on from that hook, or from any. Gives the hooks."""
        return self._engine.clear_hook(name, path, hook)

    def _with_site(self, definition: Definition) -> Definition:
        """Add the environments that a service gives every stack. The command line reads its own."""
        return definition

    def _without_site(self, definition: Definition) -> Definition:
        """Take those environments out again, since a tenant may not see them."""
        return definition

    def _request(self, name: str, asked: UserRequest) -> Request:
        definition = asked.definition
        if asked.existing:
            stored = self.definition(name, asked.revision)
            definition = amend_checked(stored, definition, asked.cleared, self._limits)
        complete = self._with_site(definition)
        return dataclasses.replace(
            Request(**vars(asked)), definition=complete, existing=False, cleared=()
        )

    def _run(self, operation: Callable[..., Outcome], *arguments: Any) -> Result:
        cloud = self._engine.services.cloud
        calls_before = cloud.call_count()
        outcome = operation(*arguments)
        return outcome.as_result(cloud.call_count() - calls_before)
