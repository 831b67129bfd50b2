"""The one path of every request: a cap, a timeout, safe retries, and one kind of error.

keystoneauth's own retries stay off, because they send a POST again whatever became of the first.
"""

import collections
import random
import re
from collections.abc import Callable
from typing import Any, TypeVar

import requests
import urllib3
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import session

from heatlite.cloud.credentials import SERVICE_NAMES, Credentials
from heatlite.cloud.errors import (
    AuthenticationFailed,
    CloudError,
    Conflict,
    NotFound,
    OutcomeUnknown,
    Unavailable,
)
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import Cancelled, TaskRunner, green, sleep
from heatlite.scheduler.doorbell import doorbell

T = TypeVar("T")
_REPEATABLE = ("GET", "HEAD", "PUT", "DELETE")
_FIRST_BACKOFF, _LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 0.25, 8.0, 60.0
_LOGIN_RETRIES = 3


class Session(session.Session):
    """`calls` counts requests by service and method. `writes` rises whenever one that changes
    something begins or ends."""

    def __init__(self, credentials: Credentials, settings: CloudSettings) -> None:
        http = requests.Session()
        transport = credentials.transport or session.TCPKeepAliveAdapter(
            pool_maxsize=settings.max_requests * len(SERVICE_NAMES)
        )
        for scheme in ("http://", "https://"):
            http.mount(scheme, transport)
        http.trust_env = credentials.transport is None
        super().__init__(
            auth=credentials.auth,
            session=http,
            verify=credentials.verify,
            cert=credentials.cert,
            timeout=settings.request_timeout,
            user_agent="heatlite",
        )
        self.calls: collections.Counter[tuple[str, str]] = collections.Counter()
        self.writes = 0
        self._settings = settings
        self._cloud_name = credentials.name
        self._logged_in = False
        self._slots: dict[str, Any] = collections.defaultdict(
            lambda: green.semaphore(settings.max_requests)
        )
        # keystoneauth logs in under a thread lock, which would stop the hub in an unpatched process.
        if hasattr(credentials.auth, "_lock"):
            credentials.auth._lock = green.semaphore()

    def request(self, url: str, method: str, *args: Any, **kwargs: Any) -> requests.Response:
        service = (kwargs.get("endpoint_filter") or {}).get("service_type")
        # keystoneauth would log bodies, and they hold user data and passwords.
        kwargs["log"] = False
        if service is None:
            # keystoneauth's own call, for a token or for discovery: it expects its own errors.
            self.calls["identity", method] += 1
            return super().request(url, method, *args, **kwargs)
        kwargs["raise_exc"] = False
        return self._retrying(lambda: self._send(service, url, method, kwargs), method)

    def access(self) -> Any:
        """The token with its project and catalog, logging in if need be."""
        return self._retrying(self._log_in, "GET")

    def _log_in(self) -> Any:
        try:
            access = self.auth.get_access(self)  # type: ignore[union-attr]
        except keystone_errors.ClientException as error:
            raise self._login_error(error) from None
        self._logged_in = True
        return access

    def _login_error(self, error: Exception) -> CloudError:
        cloud = f"cloud {self._cloud_name!r}"
        status = getattr(error, "http_status", None)
        if status in (401, 403, 404):
            cause = (
                "authentication expired and could not be renewed"
                if self._logged_in
                else "authentication failed: check the user, password and project"
            )
            return AuthenticationFailed(f"{cloud}: {cause} (HTTP {status})", status)
        if isinstance(error, keystone_errors.SSLError) or (status and 400 <= status < 429):
            return AuthenticationFailed(f"{cloud}: cannot log in: {_innermost(error)}", status)
        url = getattr(self.auth, "auth_url", "")
        return Unavailable(f"cannot reach {cloud} at {url}: {_innermost(error)}", status)

    def _retrying(self, send: Callable[[], T], method: str) -> T:
        # A cloud that has never answered is more likely misspelt than busy.
        retries = min(self._settings.retries, 10**6 if self._logged_in else _LOGIN_RETRIES)
        for attempt in range(retries):
            try:
                return send()
            except Unavailable as error:
                if isinstance(error, OutcomeUnknown) and method not in _REPEATABLE:
                    raise
                backoff = min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF)
                asked = error.retry_after if isinstance(error, _RateLimited) else 0
                TaskRunner(sleep, max(asked, backoff * random.uniform(0.5, 1)))()
        return send()

    def _send(self, service: str, url: str, method: str, kwargs: dict[str, Any]) -> Any:
        name = SERVICE_NAMES.get(service, service)
        changing = method not in ("GET", "HEAD")
        unsure = OutcomeUnknown if changing else Unavailable
        with self._slots[service]:
            if doorbell().cancelled and changing:
                raise Cancelled
            self._log_in()
            self.calls[service, method] += 1
            self.writes += changing
            try:
                response = super().request(url, method, **kwargs)
            except keystone_errors.EndpointNotFound:
                raise CloudError(f"the cloud has no {service} service") from None
            except (keystone_errors.ConnectionError, keystone_errors.DiscoveryFailure) as error:
                kind = Unavailable if _never_sent(error) else unsure
                raise kind(f"cannot reach {name}: {_innermost(error)}") from None
            except keystone_errors.ClientException as error:
                raise self._login_error(error) from None
            finally:
                self.writes += changing
        if response.status_code < 400:
            return response
        raise _error_for(response, name, unsure)


class _RateLimited(Unavailable):
    retry_after = 0.0


def _error_for(response: requests.Response, service: str, unsure: type[CloudError]) -> CloudError:
    status = response.status_code
    kinds = {401: AuthenticationFailed, 404: NotFound, 409: Conflict, 429: _RateLimited}
    kind = unsure if status >= 500 and status != 501 else kinds.get(status, CloudError)
    prefix = "authentication expired: " if status == 401 else ""
    error = kind(
        f"{prefix}{service} answered {status}: {_message(response)}",
        status,
        response.headers.get("x-openstack-request-id"),
    )
    if isinstance(error, _RateLimited) and response.headers.get("Retry-After", "").isdigit():
        error.retry_after = min(float(response.headers["Retry-After"]), _LONGEST_RETRY_AFTER)
    return error


def _message(response: requests.Response) -> str:
    """Services wrap their message in a map of any name, or send a page."""
    try:
        body = response.json()
        for part in (body, *body.values()):
            if isinstance(part, dict) and (text := part.get("message") or part.get("faultstring")):
                return str(text).strip()
    except (ValueError, AttributeError):
        pass
    return " ".join(re.sub(r"<[^>]*>", " ", response.text[:2000]).split()) or response.reason


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def _innermost(error: BaseException) -> str:
    cause = _causes(error)[-1]
    return getattr(cause, "strerror", None) or str(cause) or type(cause).__name__


def _never_sent(error: BaseException) -> bool:
    # NewConnectionError is a ConnectTimeoutError too.
    before_sending = (urllib3.exceptions.ConnectTimeoutError, keystone_errors.DiscoveryFailure)
    return any(isinstance(cause, before_sending) for cause in _causes(error))
