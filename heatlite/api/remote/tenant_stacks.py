"""`TenantStacks`, which serves the calls of `heatlite COMMAND --remote` for one tenant.

`Stacks` is the engine's interface for commands, and trusts its caller. This subclass adds the checks
that a shared service needs.
"""

from typing import Any

from heatlite.api.errors import not_supported, over_limit
from heatlite.api.guests.signals import check_size
from heatlite.api.http.call import Call
from heatlite.api.inputs.definition import without_operators
from heatlite.api.inputs.stack_options import check_snapshot_name
from heatlite.api.responses import masking
from heatlite.engine import (
    Destination,
    Engine,
    Imported,
    Plan,
    Request,
    Requester,
    Result,
    RunOptions,
    Stacks,
    UserRequest,
)
from heatlite.errors import Refused
from heatlite.store.operation import Takeover, Transfer
from heatlite.template.definition import Definition

_WITHHELD = (
    "your role may not see secrets, so whatever holds one is planned as unknown, and may show "
    "changes that an apply would not make"
)
#: Characters in a name, a path or a message.
_LONGEST_TEXT = 10_000
#: The arguments that are documents, and have limits of their own.
_DOCUMENTS = ("data", "details", "file")


def check_lengths(arguments: dict[str, Any]) -> None:
    """Refuse a name, a path or a message that is longer than any real one."""
    texts = [value for name, value in arguments.items() if name not in _DOCUMENTS]
    if options := arguments.get("options"):
        texts.append(options.message)
    if request := arguments.get("request"):
        texts += [*request.targets, *request.moves, *request.moves.values()]
    if any(isinstance(text, str) and len(text) > _LONGEST_TEXT for text in texts):
        raise over_limit(
            f"A name, path or message has a fixed limit of {_LONGEST_TEXT} characters."
        )


class TenantStacks(Stacks):
    """`Stacks` with the service's policy and limits enforced, and its operator's environments added."""

    def __init__(self, engine: Engine, call: Call) -> None:
        super().__init__(engine)
        self._call, self._service = call, call.service

    def plan(self, name: str, request: UserRequest) -> Plan:
        """Plan an apply.

        If the caller may not see secrets, their own inputs are planned without any.
        """
        if masking.may_see_secrets(self._call):
            return super().plan(name, request)
        mask, given = masking.DataMask(self._call), request.definition
        is_added_to = given.files or given.parameters or request.cleared
        stored = None
        if request.existing or self._store.roots(name):
            stored = self.definition(name, request.revision if request.existing else None)
        has_secrets = mask.masked(stored) != stored
        # To compare with a definition that holds secrets would confirm a guess.
        is_stored = not is_added_to if request.existing else not has_secrets and given == stored
        if is_stored and self._names_only_resources(name, request):
            return super().plan(name, request)
        if request.existing and has_secrets:
            raise Refused(
                "the stack's files or values hold secrets that your role may not see, so --existing "
                "and --revision take no other input: give the template and all its values"
            )
        concealment = mask.conceal_from(self._engine)
        plan = super().plan(name, request)
        plan.warnings += [_WITHHELD] if concealment.has_effect else []
        return plan

    def apply(
        self, name: str, request: UserRequest, options: RunOptions, requester: Requester
    ) -> Result:
        if any(isinstance(move, Transfer) for move in request.moves.values()):
            # Even if this stack is new, the one that gives a resource is changed.
            self._call.authorize("stacks:update")
        return super().apply(name, request, options, requester)

    def adopt(self, name: str, data: Any, requester: Requester) -> Result:
        self._check_adoption()
        return super().adopt(name, data, requester)

    def import_from_heat(
        self,
        name: str,
        given: Definition,
        url: str | None,
        dry_run: bool,
        requester: Requester,
        service: Destination | None = None,
    ) -> Imported:
        """Import a stack, but only from the operator's Heat, since what Heat says is trusted."""
        self._check_adoption()
        heat = self._service.settings.heat_url.replace("%(project_id)s", self._call.project)
        if not heat:
            raise Refused("this service imports from no Heat: its operator can set [api] heat_url")
        if (url or heat).rstrip("/") != heat.rstrip("/"):
            raise Refused(
                "this service imports only from its operator's Heat: leave out --heat-url"
            )
        if service is not None:
            raise Refused("the service is the import's destination, and needs no description")
        own = Destination(self._service.url, self._service.domain is not None)
        return super().import_from_heat(name, given, heat, dry_run, requester, own)

    def snapshot(self, name: str, snapshot: str, requester: Requester) -> Result:
        check_snapshot_name(snapshot)
        return super().snapshot(name, snapshot, requester)

    def signal(self, name: str, path: str, details: Any, requester: Requester) -> None:
        check_size(self._call)
        if details not in (None, {}):
            self._call.authorize("resource:signal_with_data")
        super().signal(name, path, details, requester)

    def _with_site(self, definition: Definition) -> Definition:
        return self._service.inputs.completed(definition)

    def _without_site(self, definition: Definition) -> Definition:
        return without_operators(definition)

    def _request(self, name: str, asked: UserRequest) -> Request:
        self._service.inputs.check(asked.definition)
        for move in asked.moves.values():
            if isinstance(move, Takeover):
                self._check_adoption()
                if not move.physical_id or move != Takeover(move.physical_id, parts=move.parts):
                    raise Refused("a move takes an object over by its id alone")
        return super()._request(name, asked)

    def _names_only_resources(self, name: str, request: UserRequest) -> bool:
        """Whether the request has no path, id or other stack that a message could repeat."""
        named = [*request.targets, *request.moves, *request.moves.values()]
        paths = self._views.resources(name) if named else {}
        return all(isinstance(one, str) and one in paths for one in named)

    def _check_adoption(self) -> None:
        if not self._service.settings.enable_stack_adopt:
            raise not_supported("Taking over existing objects")
