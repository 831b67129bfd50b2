"""The HTTP session that every cloud request goes through.

It caps concurrent requests, applies timeouts, retries where that is safe, and turns every failure
into a `CloudError`.

keystoneauth's own retries stay off, because they send a POST again whatever became of the first.
"""

import collections
import functools
import itertools
import logging
import math
import random
import re
import warnings
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import session
from requests.cookies import RequestsCookieJar
from urllib3.exceptions import InsecureRequestWarning

from heatlite.cloud.credentials import SERVICE_NAMES, Credentials
from heatlite.cloud.errors import (
    AuthenticationFailed,
    CloudError,
    Dropped,
    NotRouted,
    OutcomeUnknown,
    Unavailable,
)
from heatlite.cloud.guarded import GuardedAdapter, guarded
from heatlite.cloud.outages import Outages
from heatlite.cloud.replies import bad_reply, innermost, is_unrouted, no_reply, not_routed
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import Cancelled, TaskRunner, green, now, sleep
from heatlite.scheduler.doorbell import doorbell

T = TypeVar("T")
_REPEATABLE = ("GET", "HEAD", "PUT", "DELETE")
#: A URL that `requests` would leave as it is.
_PLAIN_URL = re.compile(r"https?://[a-z0-9][a-z0-9.-]*(:\d+)?(/\w[\w.-]*)+", re.ASCII)
#: keystoneauth would look it up, under a lock, for each request.
_KEYSTONEAUTH_LOG = logging.getLogger("keystoneauth.session")
_MOVED = (301, 302, 307, 308)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 8.0
_FIRST_LOGIN_TIMEOUT = 1.5
#: Seconds for which a refused login is not sent again, unless a new operation begins.
_REFUSAL_KEPT = 300.0
#: Seconds between looks at a token's expiry. keystoneauth renews a token two minutes before it.
_TOKEN_TRUSTED = 1.0


def ignore_netrc(http: requests.Session) -> None:
    """Keep requests from reading ~/.netrc on each call, and sending its login beside the token."""
    http.auth = lambda request: request


def silence_if_unverified(verify: bool | str) -> None:
    """Stop urllib3's warning on every request, if the settings have turned verification off."""
    if verify is False:
        warnings.filterwarnings("ignore", category=InsecureRequestWarning)


class _Http(requests.Session):
    """A requests session that does once what is the same for every call, such as reading the proxies.

    Repeated for each call, that work would cost more than the call itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self._merged: dict[Hashable, Any] = {}
        ignore_netrc(self)

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        if self.cookies or request.cookies or request.auth or request.files:
            return super().prepare_request(request)
        headers = {**self.headers, **request.headers}
        prepared = requests.PreparedRequest()
        prepared.prepare_method(request.method)
        if not request.params and _PLAIN_URL.fullmatch(request.url):
            prepared.url = request.url
        else:
            prepared.prepare_url(request.url, request.params)
        prepared.prepare_headers({k: v for k, v in headers.items() if v is not None})
        prepared.prepare_body(request.data, None, request.json)
        # Only a redirect looks at it.
        prepared._cookies = RequestsCookieJar()  # type: ignore[attr-defined]
        return prepared

    def merge_environment_settings(self, url: Any, proxies: Any, *others: Any) -> Any:
        key = (urlsplit(url)[:2], *proxies.items(), *others)
        if key not in self._merged:
            self._merged[key] = super().merge_environment_settings(url, proxies, *others)
        return self._merged[key]


class Session(session.Session):
    """Sends the requests of one login, which must name a project if `needs_project` is true.

    `calls` counts requests by service and method. `writes` rises whenever one that changes
    something begins or ends. `queued` is how many are held back by the cap.
    """

    def __init__(
        self, credentials: Credentials, settings: CloudSettings, needs_project: bool = True
    ) -> None:
        silence_if_unverified(credentials.verify)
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
        self._needs_project = needs_project
        self._logged_in = self._has_answered = False
        self._refusal: tuple[float, Exception] | None = None
        #: Until when the token is trusted, the login that gave it, and its header.
        self._token: tuple[float, Any, Any] = (-math.inf, None, None)
        self._outages = Outages(settings.outage_patience)
        self._slots: dict[str, Any] = collections.defaultdict(
            lambda: green.semaphore(settings.max_requests)
        )
        # keystoneauth logs in under a thread lock, which would stop the hub in an unpatched process.
        if hasattr(credentials.auth, "_lock"):
            credentials.auth._lock = green.semaphore()

    def request(self, url: str, method: str, *args: Any, **kwargs: Any) -> requests.Response:
        """Send a request, and repeat it through passing failures where that is safe.

        `repeatable` says whether it may be sent again after a lost reply, whatever its method.
        With `may_be_hidden`, a gateway's 404 raises `NotRouted` at once. With `only_once`, any
        failure is raised at once.
        """
        only_once = kwargs.pop("only_once", False)
        may_be_hidden = kwargs.pop("may_be_hidden", False)
        repeatable = kwargs.pop("repeatable", method in _REPEATABLE)
        service = (kwargs.get("endpoint_filter") or {}).get("service_type")
        # keystoneauth would log bodies, and they hold user data and passwords.
        kwargs["log"] = False
        kwargs.setdefault("logger", _KEYSTONEAUTH_LOG)
        kwargs["timeout"] = (self._settings.connect_timeout, self._settings.request_timeout)
        if service is None:
            return self._keystoneauth_request(url, method, args, kwargs)
        kwargs["raise_exc"] = False

        def send() -> Any:
            return self._send(service, url, method, kwargs)

        if only_once:
            return self._retrying(send, (Unavailable,))
        if repeatable:
            return self._retrying(send, (NotRouted,) if may_be_hidden else ())
        with self._outages.watching((method, url)):
            return self._retrying(send, (OutcomeUnknown,))

    def _keystoneauth_request(
        self, url: str, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> requests.Response:
        """Send keystoneauth's own call, for a token or for discovery. It expects its own errors."""
        is_login = method == "POST"
        if is_login and self._refusal and now() - self._refusal[0] < _REFUSAL_KEPT:
            # Keystone may lock the account after a few wrong passwords.
            raise self._refusal[1].with_traceback(None)
        self.calls["identity", method] += 1
        try:
            return super().request(url, method, *args, **kwargs)
        except keystone_errors.ConnectionError as error:
            # Discovery would hide the cause, and then wait for the same silence again.
            raise no_reply(error, self._keystone(), changing=False) from None
        except (keystone_errors.Unauthorized, keystone_errors.Forbidden) as error:
            if is_login:
                self._refusal = (now(), error)
            raise

    def forget_failures(self) -> None:
        """Allow a refused login to be tried once more, at the start of an operation."""
        self._refusal = None
        self._outages.forget_ended()

    def get_auth_headers(self, auth: Any = None) -> Any:
        """Return the token's header. keystoneauth would parse the token's expiry for each request."""
        login: Any = auth or self.auth
        until, access, headers = self._token
        if now() >= until or access is not login.auth_ref:
            headers = super().get_auth_headers(login)
            self._token = (now() + _TOKEN_TRUSTED, login.auth_ref, headers)
        return headers

    def invalidate(self, auth: Any = None) -> bool:
        """Repeat a call that got a 401 even if another thread has dropped the old token already."""
        super().invalidate(auth)
        return True

    def access(self) -> Any:
        """The token with its project and catalog, logging in if need be."""
        return self._retrying(self._log_in)

    def _log_in(self) -> Any:
        try:
            access = self.auth.get_access(self)  # type: ignore[union-attr]
        except keystone_errors.ClientException as error:
            raise self._login_error(error) from None
        if self._needs_project and not access.project_id:
            raise AuthenticationFailed(f"cloud {self._cloud_name!r}: the settings name no project")
        self._logged_in = True
        catalog = access.service_catalog
        if "normalize_catalog" not in vars(catalog):
            # keystoneauth would copy the token's whole catalog for each look-up.
            catalog.normalize_catalog = functools.cache(catalog.normalize_catalog)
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
        response = getattr(error, "response", None)
        if response is not None and is_unrouted(response):
            return not_routed(self._keystone())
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

    def _retrying(self, send: Callable[[], T], final: tuple[type[CloudError], ...] = ()) -> T:
        """Call `send` again while the cloud is unavailable, except after an error in `final`."""
        began, backoff = now(), _FIRST_BACKOFF
        attempts = itertools.count(1)
        while True:
            try:
                return send()
            except Unavailable as error:
                if isinstance(error, final) or self._gives_up(error, next(attempts), now() - began):
                    raise
                TaskRunner(sleep, max(error.retry_after, backoff * random.uniform(0.5, 1)))()
                backoff = min(backoff * 2, _LONGEST_BACKOFF)

    def _gives_up(self, error: Unavailable, attempts: int, elapsed: float) -> bool:
        # Only a running operation has a guard. Elsewhere somebody is waiting for an answer.
        is_operating = doorbell().guard is not None
        # A 500 comes from a service that is up, and tends to come again.
        if is_operating and error.status != 500 and elapsed < self._settings.outage_patience:
            return False
        # A cloud that has never answered is more likely misspelt than busy.
        self._has_answered |= self._logged_in or bool(error.status) or isinstance(error, Dropped)
        is_misspelt = not self._has_answered and elapsed > _FIRST_LOGIN_TIMEOUT
        return attempts > self._settings.retries or is_misspelt

    def _send(self, service: str, url: str, method: str, kwargs: dict[str, Any]) -> Any:
        name = SERVICE_NAMES.get(service, service)
        changing = method not in ("GET", "HEAD")
        if changing and self.read_only:
            raise CloudError(f"that takes a {method} to {name}, and here nothing may be changed")
        self.queued += 1
        with self._slots[service]:
            self.queued -= 1
            if not self._logged_in:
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
