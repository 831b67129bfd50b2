"""The routes that `heatlite COMMAND --remote` calls.

There is one for each method of `Stacks`, the engine's interface. Three more follow a running
operation, interrupt it, and return the OpenAPI description.
"""

from collections.abc import Callable
from typing import Any

from heatlite.api.errors import ApiError, translated
from heatlite.api.http.call import Call
from heatlite.api.http.routing import PROJECT, Reply, route
from heatlite.api.operations.followed import raised
from heatlite.api.quotas import Queue
from heatlite.api.remote import calls, openapi
from heatlite.api.remote.tenant_stacks import check_lengths
from heatlite.api.responses.masking import DataMask
from heatlite.engine import NoSuchStack, StackReader
from heatlite.errors import HeatliteError
from heatlite.remote.messages import Notice, Position, Progress, Ticket
from heatlite.remote.methods import DESCRIPTION, FOLLOW, INTERRUPT, METHODS, PREFIX, Body, Method
from heatlite.store.records import StoreError

#: Gives the body of the reply. It adds to the list whatever the user must hear even after an error.
_Handler = Callable[[Call, list[Notice]], dict[str, Any]]
_READS = (*vars(StackReader), "resource", "history", "revision", "definition")
#: The queue in which each route waits. Every route is a POST, so by default it is that of changes.
_QUEUES = {
    **dict.fromkeys(_READS, Queue.READS),
    **dict.fromkeys((FOLLOW, INTERRUPT, "cancel", "clear_hook"), Queue.CONTROL),
    "signal": Queue.SIGNALS,
}


def _serve(name: str, handler: _Handler) -> None:
    """Add a route whose errors are in Heat's format, and also in the command line's words."""

    @route("POST", f"{PROJECT}{PREFIX}/{name}", f"heatlite:{name}", _QUEUES.get(name))
    def answer(call: Call) -> Any:
        told: list[Notice] = []
        try:
            return handler(call, told)
        except StoreError:
            raise
        except HeatliteError as error:
            notice = DataMask(call).masked_error(raised(error))
            kind = translated(error)
            status = 404 if isinstance(error, NoSuchStack) else kind.status
            body = ApiError(status, kind.kind, notice.message).body()
            progress = Progress([*DataMask(call).masked(told), notice])
            body["error"] |= Body.of("progress", Progress).write(progress=progress)
            return Reply(status, body)


def _method_handler(method: Method) -> _Handler:
    def handle(call: Call, told: list[Notice]) -> dict[str, Any]:
        arguments = _read(call, method.arguments)
        check_lengths(arguments)
        root = calls.choose_stack(call, arguments.get("name"))
        if method.has_requester:
            return _progress(call, calls.start(call, method, arguments, root, told))
        result = calls.answer(call, method, arguments, root)
        return method.result.write(result=DataMask(call).masked(result))

    return handle


def _follow(call: Call, told: list[Notice]) -> dict[str, Any]:
    position = _read(call, Body.of("position", Position, True))["position"]
    return _progress(call, calls.follow(call, position))


def _interrupt(call: Call, told: list[Notice]) -> dict[str, Any]:
    calls.interrupt(call, _read(call, Body.of("ticket", Ticket, True))["ticket"])
    return {"result": None}


def _read(call: Call, body: Body) -> dict[str, Any]:
    call.service.inputs.check_values(call.body)
    return body.read(call.body)


def _progress(call: Call, progress: Progress) -> dict[str, Any]:
    return Body.of("progress", Progress).write(progress=DataMask(call).masked(progress))


@route("GET", f"{PROJECT}{PREFIX}/{DESCRIPTION}", "heatlite:describe")
def describe(call: Call) -> Any:
    return openapi.description()


for _method in METHODS.values():
    _serve(_method.name, _method_handler(_method))
_serve(FOLLOW, _follow)
_serve(INTERRUPT, _interrupt)
