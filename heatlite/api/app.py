"""Builds the service's WSGI application: keystonemiddleware in front of falcon and the table of routes.

keystonemiddleware validates the token. The route's policy rule is then enforced, and its handler is
called with a `Call`, which stands for the request.
"""

import importlib
import logging
import pkgutil
import re
import uuid
from collections import defaultdict
from typing import Any

import falcon
from oslo_config import cfg

from heatlite.api import routes
from heatlite.api.errors import ApiError, translated
from heatlite.api.guests.access import TokenChecker
from heatlite.api.http.call import Call
from heatlite.api.http.encoding import send_json
from heatlite.api.http.routing import ROUTES, Reply, Route
from heatlite.api.metrics import Metrics
from heatlite.api.operations.dispatcher import IS_AWAITED, REQUEST_ID, log_failure
from heatlite.api.quotas import BODY_SIZE
from heatlite.api.service import Service
from heatlite.errors import HeatliteError
from heatlite.scheduler import garbage, now, sharing
from heatlite.store.records import StoreError

LOG = logging.getLogger(__name__)
#: The start of a path that names its stack by ARN. Without the ARN's prefix, it is an ordinary path.
_ARN = re.compile(r"^(/v1/[^/]+/stacks/)arn:openstack:heat::[^:/]*:stacks/")


def all_routes() -> list[Route]:
    """Import every module in `routes`, and return the table that they fill."""
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        importlib.import_module(module.name)
    return ROUTES


def application(service: Service, options: cfg.ConfigOpts) -> Any:
    """Build the WSGI application. `options` must hold the group `keystone_authtoken`."""
    app = falcon.App(middleware=[_RequestMiddleware(service.metrics)])
    app.req_options.strip_url_path_trailing_slash = True
    by_path: dict[str, dict[str, Route]] = defaultdict(dict)
    for route in all_routes():
        by_path[route.path][route.method] = route
    for path, methods in by_path.items():
        app.add_route(path, _Endpoint(service, methods))

    def refuse(request: Any, response: falcon.Response, error: Exception, path: Any) -> None:
        fault = _as_api_error(error, service.settings.region_name)
        headers = dict(getattr(error, "headers", None) or {})
        _send(Reply(fault.status, fault.body(), headers), response)

    app.add_error_handler(Exception, refuse)
    app.add_error_handler(falcon.HTTPError, refuse)
    # Each route decides whether it needs a token.
    return TokenChecker(app, {"oslo_config_config": options, "delay_auth_decision": True})


class _Endpoint:
    """The falcon resource for one path. It enforces a route's policy rule and calls its handler."""

    def __init__(self, service: Service, methods: dict[str, Route]) -> None:
        self._service = service
        self._methods = methods
        for method in methods:
            setattr(self, f"on_{method.lower()}", self._answer)

    def _answer(self, request: falcon.Request, response: falcon.Response, **path: str) -> None:
        route = self._methods[request.method]
        call = Call(self._service, request, path, route.queue)
        request.context.route = f"{route.method} {route.path}"
        BODY_SIZE.set(None if route.method == "DELETE" else 0)
        with garbage.freeing(), call.held:
            if route.rule is not None:
                call.authorize(route.rule)
            result = route.handler(call)
        _send(result if isinstance(result, Reply) else Reply(200, result), response)


class _RequestMiddleware:
    """Gives each request an id, and logs and times it."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def process_request(self, request: falcon.Request, response: falcon.Response) -> None:
        sharing.begin()
        REQUEST_ID.set(f"req-{uuid.uuid4()}")
        response.set_header("X-OpenStack-Request-Id", REQUEST_ID.get())
        IS_AWAITED.set(request.env.get("heatlite.is_awaited", lambda: True))
        request.context.began = now()
        request.path = _ARN.sub(r"\1", request.path)

    def process_response(self, request: falcon.Request, response: falcon.Response, *_: Any) -> None:
        seconds, route = now() - request.context.began, request.context.get("route", "other")
        self._metrics.requests.labels(route, response.status_code).observe(seconds)
        # Leave out the query, which may hold a signature.
        LOG.info("%s %r %s %.3f s", request.method, request.path, response.status_code, seconds)


def _send(reply: Reply, response: falcon.Response) -> None:
    response.status = reply.status
    if isinstance(reply.body, bytes):
        response.data = reply.body
    elif reply.status != 204:
        send_json(reply.body, response)
    response.set_headers(reply.headers)


def _as_api_error(error: Exception, region: str) -> ApiError:
    if isinstance(error, falcon.HTTPError):
        kind = type(error).__name__.replace("Route", "")
        return ApiError(error.status_code, kind, error.description or error.title)
    if isinstance(error, StoreError) or not isinstance(error, HeatliteError):
        log_failure("a request", error)
    if isinstance(error, HeatliteError):
        return translated(error, region)
    return ApiError(500, "InternalError", f"A bug; the service's log has it as {REQUEST_ID.get()}.")
