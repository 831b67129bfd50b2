"""Generates the OpenAPI description of the routes that `heatlite COMMAND --remote` calls.

It is made from the same types that validate the requests and replies, so the two cannot disagree.
"""

import functools
from typing import Any

from pydantic.json_schema import models_json_schema

from heatlite.remote.messages import Position, Progress, Ticket
from heatlite.remote.methods import FOLLOW, INTERRUPT, METHODS, PREFIX, Body

_ABOUT = """The routes behind `heatlite COMMAND --remote`.

A route whose body has a `requester` answers with notices. If the last is a question, call again with the
answer in `requester`. If there is a `next` position, give it to `follow`, until a notice is a result or an
error. The schema of that result is in `x-result`.

An error has Heat's format. If `error.progress` is there, it holds the notices that led up to it."""
_FOLLOW = "Give more notices of the caller's own operation, or none after waiting some seconds."
_INTERRUPT = "Stop the caller's own operation as Ctrl-C does, or keep it from beginning."


@functools.cache
def description() -> dict[str, Any]:
    progress = Body.of("progress", Progress)
    #: By name: the summary, the request, the reply, and the result if that comes in a notice.
    routes: dict[str, tuple[str, Body, Body, Body | None]] = {
        name: (one.summary, one.arguments, progress, one.result)
        if one.has_requester
        else (one.summary, one.arguments, one.result, None)
        for name, one in METHODS.items()
    }
    routes[FOLLOW] = _FOLLOW, Body.of("position", Position, True), progress, None
    routes[INTERRUPT] = _INTERRUPT, Body.of("ticket", Ticket, True), Body.of("result", None), None
    models = {body.model: None for _, *bodies in routes.values() for body in bodies if body}
    references, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def content(body: Body) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[body.model, "validation"]}}}

    paths = {}
    for name, (summary, request, reply, result) in routes.items():
        operation = {
            "operationId": name,
            "summary": summary,
            "x-policy-rule": f"heatlite:{name}",
            "requestBody": {"required": True, **content(request)},
            "responses": {
                "200": {"description": "Its result or its notices.", **content(reply)},
                "default": {"description": "An error, in Heat's format."},
            },
        }
        later = {"x-result": references[result.model, "validation"]} if result else {}
        paths[f"/{name}"] = {"post": operation | later}
    token = {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "heatlite", "version": "1", "description": _ABOUT},
        "servers": [
            {"url": f"/v1/{{project}}{PREFIX}", "variables": {"project": {"default": "ID"}}}
        ],
        "security": [{"keystone": []}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"keystone": token}},
    }
