"""Creates and deletes the Keystone users with which guests (the agents on servers) log in.

Each user has a project of its own in the stack domain. Both are named after the id of the
resource's stored record (its row), so whatever a crash leaves behind is found again.
"""

import functools
from dataclasses import replace
from typing import Any

from keystoneauth1.identity import v3

from heatlite.api.guests.settings import StackDomainSettings
from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import Credentials
from heatlite.cloud.errors import CloudError
from heatlite.cloud.session import Session
from heatlite.cloud.settings import CloudSettings
from heatlite.errors import HeatliteError

#: Begins the name of a guest's user and project. The row's id follows.
NAME_PREFIX = "heatlite-"
_LOGINS_KEPT = 1000
#: A guest cannot change its password, so it is exempt from Keystone's [security_compliance], as
#: Heat's guests are.
_EXEMPTIONS = {
    "ignore_change_password_upon_first_use": True,
    "ignore_password_expiry": True,
    "ignore_lockout_failure_attempts": True,
}


class StackDomain:
    """Keystone's stack domain, as its administrator. `where` holds the region and TLS options."""

    def __init__(
        self,
        settings: StackDomainSettings,
        auth_url: str,
        where: Credentials,
        cloud_settings: CloudSettings,
    ) -> None:
        self._settings = settings
        auth_url, domain = _versioned(auth_url), settings.stack_user_domain_name
        guests_url = _versioned(settings.guest_auth_url or auth_url)
        #: Where a guest logs in, and finds the service.
        self.login_settings = {"auth_url": guests_url, "region_name": where.region}
        auth = v3.Password(
            auth_url,
            username=settings.stack_domain_admin,
            password=settings.stack_domain_admin_password,
            user_domain_name=domain,
            domain_name=domain,
        )
        self._url, self._where, self._cloud_settings = auth_url, where, cloud_settings
        # A waiting resource polls as its guest, and must not log in for each poll.
        self.as_guest = functools.lru_cache(_LOGINS_KEPT)(self._as_guest)
        self._session = Session(replace(where, auth=auth), cloud_settings, needs_project=False)

    def issue(self, row_id: str, password: str) -> dict[str, str]:
        """Create a resource's user and project unless they exist, and return their ids."""
        name = NAME_PREFIX + row_id
        project_id, _ = self._ensure("project", name)
        # Keystone sets a password's expiry as it stores it, so the options come with it.
        user_id, is_new = self._ensure("user", name, password=password, options=_EXEMPTIONS)
        self._exempt(user_id)
        if not is_new:
            # An earlier release may have made it, with a password of another form.
            self._call("PATCH", f"/users/{user_id}", json={"user": {"password": password}})
        self._call("PUT", f"/projects/{project_id}/users/{user_id}/roles/{self._role_id}")
        ids = {"user_id": user_id, "project_id": project_id, "domain_id": self._domain_id}
        return {"username": name, **ids}

    def has_user(self, row_id: str) -> bool:
        return self._find("user", NAME_PREFIX + row_id) is not None

    def delete(self, row_id: str) -> None:
        """Delete a resource's user and project, if they exist."""
        for noun in ("user", "project"):
            if found := self._find(noun, NAME_PREFIX + row_id):
                self._call("DELETE", f"/{noun}s/{found}", harmless=404)

    @functools.cached_property
    def _role_id(self) -> str:
        name = self._settings.heat_stack_user_role
        for role in self._call("GET", "/roles", params={"name": name})["roles"]:
            return str(role["id"])
        raise HeatliteError(f"Keystone has no role {name!r} for guests")

    @functools.cached_property
    def _domain_id(self) -> str:
        try:
            return str(self._session.access().domain_id)
        except CloudError as error:
            raise _failure(error) from None

    def _as_guest(self, user_id: str, password: str, project_id: str) -> Cloud:
        """Return the cloud as a guest sees it."""
        auth = v3.Password(self._url, user_id=user_id, password=password, project_id=project_id)
        return Cloud(lambda: replace(self._where, auth=auth), self._cloud_settings)

    def _exempt(self, user_id: str) -> None:
        """Keep Keystone from expiring, locking or disabling a guest's user."""
        path = f"/users/{user_id}"
        # Older releases of Keystone lack this option, and answer 400.
        options = _EXEMPTIONS | {"ignore_user_inactivity": True}
        if not self._call("PATCH", path, harmless=400, json={"user": {"options": options}}):
            self._call("PATCH", path, json={"user": {"options": _EXEMPTIONS}})

    def _ensure(self, noun: str, name: str, **fields: Any) -> tuple[str, bool]:
        """Return the id of the user or project of that name, and whether this call created it."""
        body = {noun: {"name": name, "domain_id": self._domain_id, **fields}}
        made = self._call("POST", f"/{noun}s", harmless=409, json=body)
        if found := made[noun]["id"] if made else self._find(noun, name):
            return str(found), bool(made)
        raise HeatliteError(f"Keystone neither makes nor shows the {noun} {name!r}")

    def _find(self, noun: str, name: str) -> str | None:
        query = {"name": name, "domain_id": self._domain_id}
        found = self._call("GET", f"/{noun}s", params=query)[f"{noun}s"]
        return next((one["id"] for one in found), None)

    def _call(self, method: str, path: str, harmless: int = 0, **options: Any) -> Any:
        """Return the reply's JSON, or None if it has none or its status is `harmless`."""
        # Names are unique, so a create that is sent twice only gets a 409.
        options |= {"endpoint_filter": {"service_type": "identity"}, "repeatable": True}
        try:
            reply = self._session.request(self._url + path, method, **options)
        except CloudError as error:
            if error.status == harmless:
                return None
            raise _failure(error) from None
        return reply.json() if reply.content else None


def _failure(error: CloudError) -> HeatliteError:
    """Return an error for users to read, which names none of the operator's accounts or addresses."""
    status = error.status
    cause = f"answered the stack domain's administrator {status}" if status else "did not answer"
    return HeatliteError(f"cannot manage a guest's user: Keystone {cause}")


def _versioned(auth_url: str) -> str:
    return auth_url.rstrip("/").removesuffix("/v3") + "/v3"
