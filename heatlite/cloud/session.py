"""The one path of every request: a cap, a timeout, safe retries, and one kind of error.

keystoneauth's own retries stay off, because they send a POST again whatever became of the first.
"""

import collections
import random
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import session

from heatlite.cloud.credentials import SERVICE_NAMES, Credentials
from heatlite.cloud.errors import AuthenticationFailed, CloudError, OutcomeUnknown, Unavailable
from heatlite.cloud.guarded import GuardedAdapter, guarded
from heatlite.cloud.replies import bad_reply, innermost, no_reply
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import Cancelled, TaskRunner, green, now, sleep
from heatlite.scheduler.doorbell import doorbell

T = TypeVar("T")
_REPEATABLE = ("GET", "HEAD", "PUT", "DELETE")
_MOVED = (301, 302, 307, 308)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 8.0
_FIRST_LOGIN_PATIENCE = 1.5


def ignore_netrc(http: requests.Session) -> None:
    """Or each call would look for ~/.netrc, and send what it has for the host beside the token."""
    http.auth = lambda request: request


class _Http(requests.Session):
    """Reads the environment's proxies once for a host. That costs as much as the rest of a call."""

    def __init__(self) -> None:
        super().__init__()
        self._merged: dict[Hashable, Any] = {}
        ignore_netrc(self)

    def merge_environment_settings(self, url: Any, proxies: Any, *others: Any) -> Any:
        key = (urlsplit(url)[:2], *proxies.items(), *others)
        if key not in self._merged:
            self._merged[key] = super().merge_environment_settings(url, proxies, *others)
        return self._merged[key]


class Session(session.Session):
    """`calls` counts requests by service and method. `writes` rises whenever one that changes
    something begins or ends. `queued` is how many are held back by the cap."""

    def __init__(self, credentials: Credentials, settings: CloudSettings) -> None:
        http = _Http()
        transport = credentials.transport or GuardedAdapter(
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
            user_agent="heatlite",
        )
        self.calls: collections.Counter[tuple[str, str]] = collections.Counter()
        self.writes = self.queued = 0
        #: While set, no request that could change anything is sent.
        self.read_only = False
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
        """`repeatable` says whether it may be sent again after a lost reply, whatever its method."""
        repeatable = kwargs.pop("repeatable", method in _REPEATABLE)
        service = (kwargs.get("endpoint_filter") or {}).get("service_type")
        # keystoneauth would log bodies, and they hold user data and passwords.
        kwargs["log"] = False
        kwargs["timeout"] = (self._settings.connect_timeout, self._settings.request_timeout)
        if service is None:
            # keystoneauth's own call, for a token or for discovery: it expects its own errors.
            self.calls["identity", method] += 1
            try:
                return super().request(url, method, *args, **kwargs)
            except keystone_errors.ConnectionError as error:
                # Discovery would hide the cause, and then wait for the same silence again.
                raise no_reply(error, self._keystone(), changing=False) from None
        kwargs["raise_exc"] = False
        return self._retrying(lambda: self._send(service, url, method, kwargs), repeatable)

    def invalidate(self, auth: Any = None) -> bool:
        """Repeat a call that got a 401 even if another thread has dropped the old token already."""
        super().invalidate(auth)
        return True

    def access(self) -> Any:
        """The token with its project and catalog, logging in if need be."""
        return self._retrying(self._log_in, repeatable=True)

    def user_id(self) -> str:
        """Also for a login that names no project."""
        return str(self._retrying(lambda: self._log_in(scoped=False), repeatable=True).user_id)

    def _log_in(self, scoped: bool = True) -> Any:
        try:
            access = self.auth.get_access(self)  # type: ignore[union-attr]
        except keystone_errors.ClientException as error:
            raise self._login_error(error) from None
        if scoped and not access.project_id:
            raise AuthenticationFailed(f"cloud {self._cloud_name!r}: the settings name no project")
        self._logged_in = True
        return access

    def _keystone(self) -> str:
        url = getattr(self.auth, "auth_url", "")
        return (
            f"the cloud at {url}"
            if url == self._cloud_name
            else f"cloud {self._cloud_name!r} at {url}"
        )

    def _login_error(self, error: Exception) -> CloudError:
        cloud = f"cloud {self._cloud_name!r}"
        status = getattr(error, "http_status", None)
        if status in (401, 403) or (status == 404 and self._logged_in):
            cause = (
                "authentication expired and could not be renewed"
                if self._logged_in
                else "authentication failed: check the user, password and project"
            )
            return AuthenticationFailed(f"{cloud}: {cause} (HTTP {status})", status)
        if status and status < 429:
            return AuthenticationFailed(
                f"cannot log in to {self._keystone()}: {innermost(error)}", status
            )
        return Unavailable(f"cannot reach {self._keystone()}: {innermost(error)}", status)

    def _retrying(self, send: Callable[[], T], repeatable: bool) -> T:
        began = now()
        for attempt in range(self._settings.retries):
            try:
                return send()
            except Unavailable as error:
                if isinstance(error, OutcomeUnknown) and not repeatable:
                    raise
                # A cloud that has never answered is more likely misspelt than busy.
                unheard_of = not self._logged_in and error.status is None
                if unheard_of and now() - began > _FIRST_LOGIN_PATIENCE:
                    raise
                backoff = min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF)
                TaskRunner(sleep, max(error.retry_after, backoff * random.uniform(0.5, 1)))()
        return send()

    def _send(self, service: str, url: str, method: str, kwargs: dict[str, Any]) -> Any:
        name = SERVICE_NAMES.get(service, service)
        changing = method not in ("GET", "HEAD")
        if changing and self.read_only:
            raise CloudError(f"that takes a {method} to {name}, and here nothing may be changed")
        self.queued += 1
        with self._slots[service]:
            self.queued -= 1
            self._log_in()
            if doorbell().cancelled and changing:
                raise Cancelled
            self.calls[service, method] += 1
            self.writes += changing
            try:
                with guarded(doorbell().guard if changing else None):
                    response = self._exchange(url, method, kwargs)
            except keystone_errors.EndpointNotFound:
                raise CloudError(f"the cloud has no {service} service") from None
            except (keystone_errors.ConnectionError, keystone_errors.DiscoveryFailure) as error:
                raise no_reply(error, name, changing) from None
            except keystone_errors.ClientException as error:
                raise self._login_error(error) from None
            finally:
                self.writes += changing
        # Services answer a question about their versions with 300.
        if response.status_code <= 300:
            return response
        raise bad_reply(response, name, changing)

    def _exchange(self, url: str, method: str, kwargs: dict[str, Any]) -> requests.Response:
        if method in _REPEATABLE:
            return super().request(url, method, **kwargs)
        # keystoneauth would also repeat it after a 303, which says that it was carried out.
        options = {**kwargs, "redirect": False}
        response = super().request(url, method, **options)
        if response.status_code in _MOVED and (location := response.headers.get("Location")):
            response = super().request(urljoin(response.url, location), method, **options)
        return response
