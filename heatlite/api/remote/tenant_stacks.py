"""`Stacks` as a tenant gets them: within the service's limits, and with its operator's environments."""

import dataclasses
from typing import Any

from heatlite.api.errors import not_supported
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
    "your role may not see secrets, so what these templates make from the stack's own is planned "
    "as unknown, and may show changes that an apply would not make"
)


class TenantStacks(Stacks):
    def __init__(self, engine: Engine, call: Call) -> None:
        super().__init__(engine)
        self._call, self._service = call, call.service

    def plan(self, name: str, request: UserRequest) -> Plan:
        """Masks are not enough for a reader's own templates: they could compute with a secret, and
        the plan would tell the result. So those are never given one."""
        if masking.may_see_secrets(self._call) or self._has_stored_files(name, request):
            return super().plan(name, request)
        if request.existing:
            raise Refused(
                "your role may not see the stack's secrets, so --existing takes no template, "
                "environment or move from elsewhere: give all its inputs"
            )
        mask, withheld = masking.DataMask(self._call), []

        def withholds(value: Any, is_secret: bool) -> bool:
            if is_secret := is_secret or mask.holds_secret(value):
                withheld.append(True)
            return is_secret

        self._engine.services = dataclasses.replace(self._engine.services, withholds=withholds)
        plan = super().plan(name, request)
        plan.warnings += [_WITHHELD] if withheld else []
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
        """What Heat says is trusted, such as the stack's id, so only the operator may name it."""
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
                if not move.physical_id or move != Takeover(move.physical_id):
                    raise Refused("a move takes an object over by its id alone")
        return super()._request(name, asked)

    def _has_stored_files(self, name: str, request: UserRequest) -> bool:
        """Whether the request brings no file and no resource but the stack's own."""
        if not all(isinstance(move, str) for move in request.moves.values()):
            return False
        given = request.definition
        if request.existing or not self._store.roots(name):
            return request.existing and not given.files
        stored = without_operators(self._engine.definition(name))
        return dataclasses.replace(given, parameters=stored.parameters) == stored

    def _check_adoption(self) -> None:
        if not self._service.settings.enable_stack_adopt:
            raise not_supported("Taking over existing objects")
