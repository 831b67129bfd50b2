"""Lists the simulated services, and takes a request from its URL to its service's handler."""

import dataclasses
import functools
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from heatlite.simulator import (
    alarm,
    balancer,
    bare_metal,
    blazar,
    compute,
    dns,
    identity,
    image,
    key_manager,
    magnum,
    mistral,
    network,
    quotas,  # noqa: F401 (it adds routes to four services)
    shares,
    swift,
    trove,
    trusts,  # noqa: F401 (it adds routes to Keystone)
    volume,
    zaqar,
    zun,
)
from heatlite.simulator.api import Answer, Api, Refusal, Reply, Request, no_route
from heatlite.simulator.state import CloudState, Document, OverQuota, step

_MODULES = (
    *(identity, image, compute, volume, network, swift, balancer, alarm, dns, key_manager, shares),
    *(bare_metal, zun, blazar, magnum, mistral, trove, zaqar),
)
APIS: dict[str, Api] = {module.API.service: module.API for module in _MODULES}
identity.CATALOG.extend(APIS.values())
_REGION = re.compile("/regions/([0-9a-f]{32})")
_PATHS = {
    # A project's id after the version is optional, as in Nova and Cinder. Octavia's "v2" is
    # also "v2.0".
    api.service: re.compile(
        rf"/{api.mount}(/{re.escape(api.version)}(?:\.0)?(?:/[0-9a-f]{{32}})?)?(/(?s:.*))?"
    )
    for api in APIS.values()
}


def parse(
    root: str, method: str, path: str, query: str, headers: Mapping[str, Any], content: Any
) -> Request:
    """Turn the parts of an HTTP request into a `Request`, finding its region and service by path."""
    service, versioned, region = "", False, ""
    if match := _REGION.match(path):
        root, region, path = root + match[0], match[1], path[match.end() :]
    for candidate, pattern in _PATHS.items():
        if match := pattern.fullmatch(path):
            service, versioned, path = candidate, bool(match[1]), match[2] or ""
            path = path if APIS[service].is_raw else path.rstrip("/")
            break
    try:
        body = json.loads(content) if content else None
    except (ValueError, RecursionError):
        body = None
    lowered = {name.lower(): _text(value) for name, value in headers.items()}
    parameters = parse_qs(query, keep_blank_values=True)
    request = Request(root, service, method, path, versioned, parameters, lowered, body)
    request.region = region
    if service and APIS[service].is_raw:
        request.content = _text(content.encode() if isinstance(content, str) else content or b"")
    return request


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def answer(cloud: CloudState, request: Request) -> Reply:
    """Handle a request and return the reply. A request that is refused changes nothing."""
    respond: Answer = _answer
    for layer in cloud.knobs.layers:
        respond = functools.partial(layer, answer=respond)
    try:
        with cloud.attempt():
            return respond(cloud, request)
    except Refusal as refusal:
        return refuse(request, refusal)
    except OverQuota as excess:
        over_quota = APIS[request.service].over_quota
        assert over_quota is not None
        return refuse(request, over_quota(excess))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, re.error) as error:
        # Handlers check what clients are known to get wrong, and trust the rest of the shape.
        return refuse(request, Refusal(400, f"Malformed request: {error!r}"))


def _answer(cloud: CloudState, request: Request) -> Reply:
    api = APIS.get(request.service)
    if api is None or (request.path and not request.versioned):
        raise no_route()
    if not request.path:
        return api.versions(cloud, request)
    token = identity.token_of(cloud, request)
    if not (token or api.is_open(cloud, request)):
        return Reply(401, identity.API.error(identity.unauthorized()))
    with cloud.acting(token):
        return api.serve(cloud, request)


def refuse(request: Request, refusal: Refusal) -> Reply:
    return Reply(refusal.status, APIS.get(request.service, identity.API).error(refusal))


def answer_later(cloud: CloudState, request: Request, seconds: float) -> None:
    """Carry out a request after a delay, when its sender has stopped waiting for the reply."""
    cloud.later(seconds, land, cloud.add("requests", {"request": dataclasses.asdict(request)}))


@step
def land(cloud: CloudState, pending: Document) -> None:
    """Carry out a request that `answer_later` stored, and discard the reply."""
    cloud.remove(pending)
    answer(cloud, Request(**pending["request"]))
