"""Sends a client's requests to the heatlite service in the cloud's catalog."""

import functools
from typing import Any

from keystoneauth1 import exceptions, session

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.replies import innermost
from heatlite.errors import HeatliteError, Refused
from heatlite.remote.methods import DESCRIPTION, PREFIX

#: The statuses with which a proxy, or a service that is stopping, asks for another try.
_PASSING = (502, 503, 504)


class Unreachable(HeatliteError):
    """The service gave no answer, and may give one later."""


class Connection:
    """Posts JSON to the service with the cloud's login.

    No request is repeated here, except once for an expired token.
    """

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    @functools.cached_property
    def url(self) -> str:
        return self._cloud.rest("orchestration").base_url

    def post(self, route: str, body: Any, seconds: float) -> Any:
        """Post to a route, and return the reply's JSON. If an error reply has the method's notices
        in `progress`, that is returned.

        Any other error is raised.
        """
        status, content = self._send("POST", route, body, seconds)
        if status == 200 and isinstance(content, dict):
            return content
        error = content.get("error") if isinstance(content, dict) else None
        error = error if isinstance(error, dict) else {}
        cause = error.get("message") or f"it answered with HTTP {status}"
        # A 429 without notices is for too many requests at once, and no method has run.
        if status in _PASSING or (status == 429 and "progress" not in error):
            raise Unreachable(f"the service at {self.url} is not available: {cause}")
        if "progress" in error:
            return {"progress": error["progress"]}
        if status in (200, 404, 405):
            raise Refused(self._why_unknown(route, seconds))
        raise (Refused if status in (400, 403, 413) else HeatliteError)(f"{self.url}: {cause}")

    def _why_unknown(self, route: str, seconds: float) -> str:
        described = self._send("GET", DESCRIPTION, None, seconds)[1]
        if isinstance(described, dict) and "openapi" in described:
            return (
                f"the heatlite service at {self.url} is older than this command, and has no {route}"
            )
        return (
            f"the orchestration service at {self.url} is not heatlite, or is a release of it "
            "that does not serve --remote: use `openstack stack` there"
        )

    def _send(self, method: str, route: str, body: Any, seconds: float) -> tuple[int, Any]:
        url, timeout = (
            f"{self.url}{PREFIX}/{route}",
            (self._cloud.settings.connect_timeout, seconds),
        )
        # A body holds secrets: it is neither logged, nor sent on to where a redirect points.
        options: dict[str, Any] = {"log": False, "redirect": False, "raise_exc": False}
        try:
            response = self._session.request(url, method, json=body, timeout=timeout, **options)
        except exceptions.ClientException as error:
            kind = Unreachable if isinstance(error, exceptions.ConnectionError) else HeatliteError
            raise kind(f"cannot reach the service at {self.url}: {innermost(error)}") from None
        try:
            return response.status_code, response.json()
        except ValueError:
            return response.status_code, None

    @functools.cached_property
    def _session(self) -> session.Session:
        # The cloud's own session would turn an error's body into a line of text.
        own = self._cloud.session
        return session.Session(
            own.auth, own.session, verify=own.verify, cert=own.cert, user_agent="heatlite"
        )
