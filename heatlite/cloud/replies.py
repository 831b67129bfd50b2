"""Turns an HTTP error from the cloud, or a lost connection, into the right kind of `CloudError`.

The kind tells the caller whether to retry. If a request that is `changing` something may have taken
effect, the error is `OutcomeUnknown`.
"""

import contextlib
import os
import re
import ssl
from typing import Any

import requests
import urllib3
from keystoneauth1 import exceptions as keystone_errors

from heatlite.cloud.errors import (
    AuthenticationFailed,
    CloudError,
    Conflict,
    Dropped,
    NotFound,
    NotRouted,
    OutcomeUnknown,
    Unavailable,
)

_KINDS = {401: AuthenticationFailed, 404: NotFound, 409: Conflict, 429: Unavailable}
_LONGEST_RETRY_AFTER = 60.0
#: Headers which show that a service answered, and not a gateway. Swift and Ceph's RGW send X-Trans-Id.
_REQUEST_IDS = ("X-Openstack-Request-Id", "X-Compute-Request-Id", "X-Trans-Id")
#: Keys of the errors that services do not wrap in a map. A gateway may send a lone "message".
_ERROR_KEYS = frozenset(("faultstring", "error_message", "errors", "title", "code"))
#: The class of Nova's error for a server in a cell that is down. It is waited out like a 503.
_CELL_IS_DOWN = "nova.exception.NovaException"


def bad_reply(response: requests.Response, service: str, changing: bool) -> CloudError:
    """Return the error for a reply whose status is a failure."""
    status = response.status_code
    if is_unrouted(response):
        return not_routed(service)
    if status == 500 and _CELL_IS_DOWN in response.text:
        cause = f"{service} answered 500, as it does when it cannot reach a server's cell"
        return (OutcomeUnknown if changing else Unavailable)(cause, 503)
    kind = _KINDS.get(status, CloudError)
    if status in (303, 408) or (status >= 500 and status != 501):
        kind = OutcomeUnknown if changing else Unavailable
    prefix = "authentication expired: " if status == 401 else ""
    error = kind(
        f"{prefix}{service} answered {status}: {_message(response)}",
        status,
        response.headers.get("x-openstack-request-id"),
    )
    error.kind = _details(response).get("type")
    if isinstance(error, Unavailable) and response.headers.get("Retry-After", "").isdecimal():
        error.retry_after = min(float(response.headers["Retry-After"]), _LONGEST_RETRY_AFTER)
    return error


def is_unrouted(response: requests.Response) -> bool:
    """Whether this 404 came from a gateway: it has neither a service's request id nor its JSON error."""
    if response.status_code != 404 or any(name in response.headers for name in _REQUEST_IDS):
        return False
    try:
        body = response.json()
    except ValueError:
        return True
    if not isinstance(body, dict):
        return True
    is_wrapped = any(isinstance(part, dict) and "message" in part for part in body.values())
    return not is_wrapped and _ERROR_KEYS.isdisjoint(body)


def not_routed(peer: str) -> NotRouted:
    return NotRouted(
        f"cannot reach {peer}: a gateway or another server answered 404 in its place; "
        "if that lasts, check the URL"
    )


def no_reply(error: BaseException, peer: str, changing: bool) -> CloudError:
    """Return the error for a request that got no reply. `peer` names the service in the message."""
    causes = _causes(error)
    message = f"cannot reach {peer}: {innermost(error)}"
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return CloudError(f"{message}; name its authority with cacert or OS_CACERT")
    # NewConnectionError is a ConnectTimeoutError too.
    before_sending = (urllib3.exceptions.ConnectTimeoutError, keystone_errors.DiscoveryFailure)
    was_sent = not any(isinstance(cause, before_sending) for cause in causes)
    if changing and was_sent:
        return OutcomeUnknown(message)
    is_dropped = any(isinstance(cause, ConnectionResetError) for cause in causes)
    return (Dropped if is_dropped else Unavailable)(message)


def innermost(error: BaseException) -> str:
    """Describe the first cause of an exception's chain, in one line."""
    cause = _causes(error)[-1]
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({getattr(cause, 'verify_message', cause)})"
    if isinstance(cause, ConnectionError) and cause.errno:
        # Green sockets give the number's name, such as ECONNREFUSED, in place of its meaning.
        return os.strerror(cause.errno)
    text = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
    return " ".join(text.split())


def _details(response: requests.Response) -> dict[str, Any]:
    """The map that holds the error's message. Services wrap it in one of any name, or send a page."""
    with contextlib.suppress(ValueError, AttributeError):
        body = response.json()
        for part in (body, *body.values()):
            if isinstance(part, dict) and (text := part.get("message") or part.get("faultstring")):
                return {**part, "message": str(text)}
    return {}


def _message(response: requests.Response) -> str:
    if details := _details(response):
        return " ".join(details["message"].split())
    return " ".join(re.sub(r"<[^>]*>", " ", response.text[:2000]).split()) or response.reason


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain
