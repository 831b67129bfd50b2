"""Issues the signal URLs and credentials that a resource hands to its guest, the agent on a server.

The engine asks for these while it builds wait handles, servers and deployments. A login is a
Keystone user that is made for one resource, and deleted with it. A row is the stored record of a
resource.
"""

import re
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from heatlite.api.guests.keys import SIGNATURE_SCHEME, Keys, signature
from heatlite.api.guests.software_records import Record, SoftwareRecords
from heatlite.api.guests.stack_domain import StackDomain
from heatlite.cloud import messaging
from heatlite.cloud.rest import Rest
from heatlite.engine import AGENT_MOVED, GuestHost, SignalService, heat_agent_user
from heatlite.plugin.api_access import ApiAccess
from heatlite.store.documents import Document
from heatlite.store.records import Row
from heatlite.store.store import Store
from heatlite.template.faults import InvalidValue

#: In a row's data: its row's id from when a user may exist, and then the user's ids.
_LOGIN = "heatlite:login"
#: The kind of document that holds the login of an imported server. That is issued as its agent polls,
#: when no operation is running that could write to its row.
_IMPORTED_LOGIN = "imported-login"
#: The keys of a login that the guest is not given. An earlier release's password has no suffix.
_PRIVATE = ("row", "suffix", "has_queues")
#: Gives a hexadecimal secret every class of character that Keystone's password_regex may ask for.
_PASSWORD_SUFFIX = "Zz9@"
#: By kind of signed URL: the HTTP method that it takes, and the first part of its path.
_SIGNED = {"cfn": ("POST", "signal"), "waitcondition": ("PUT", "waitcondition")}
_ID = re.compile("[0-9a-f-]{36}")


class GuestService(SignalService):
    """Issues URLs and credentials for the stacks of `store`'s project. `base_url` has no /v1."""

    def __init__(self, store: Store, base_url: str, keys: Keys, domain: StackDomain | None) -> None:
        super().__init__()
        self.keys, self.api_url = keys, f"{base_url}/v1"
        self.records = SoftwareRecords(store, store.project)
        self._project, self._domain, self._documents = store.project, domain, store.documents

    @property
    def domain(self) -> StackDomain:
        if self._domain is None:
            raise InvalidValue(
                "this service has no stack domain, which POLL_SERVER_HEAT, HEAT_SIGNAL and Zaqar "
                "need: use POLL_SERVER_CFN and CFN_SIGNAL"
            )
        return self._domain

    def url(self, kind: str, host: GuestHost) -> str:
        """Return the URL at which a resource is signalled. The kinds in `_SIGNED` need no token."""
        # A guest's credentials lead to its resource wherever that has moved. A user's token does not.
        is_for_users = kind == "heat" and self.login(host.unique_id, host.data) is None
        base, at = self.api_url, host.place if is_for_users else host.first_place
        place = f"stacks/{at.stack_name}/{at.stack_id}/resources/{at.name}"
        if kind not in _SIGNED:
            return f"{base}/{self._project}/{quote(place)}/signal"
        method, mount = _SIGNED[kind]
        arn, parts = f"/{mount}/arn:openstack:heat::{self._project}:{place}", urlsplit(base)
        query = {**SIGNATURE_SCHEME, "AWSAccessKeyId": host.unique_id}
        secret = self.keys.secret("cfn", host.unique_id)
        query["Signature"] = signature(secret, method, parts.netloc, parts.path + arn, query)
        return f"{base}{quote(arn)}?{urlencode(query)}"

    def api_access(self, host: GuestHost) -> ApiAccess:
        return _ApiAccess(self, host)

    def revoke_credentials(self, row: Row) -> None:
        if (login := self.login(row.id, row.data)) is None:
            return
        # Keystone's delete of a project leaves its queues, which nobody could reach any more.
        if login.get("has_queues") and self.domain.has_user(row.id):
            messaging.delete_queues(self.zaqar(login))
        self.domain.delete(row.id)
        for kind in (AGENT_MOVED, _IMPORTED_LOGIN) if heat_agent_user(row.data) else ():
            self._documents.remove(Document(kind, row.id, {}))

    def login(self, row_id: str, data: dict[str, Any]) -> dict[str, str] | None:
        """Return the ids of the Keystone user that was made for a resource, or None.

        An adopted resource may bring another row's login in its `data`, which does not count.
        """
        if isinstance(login := data.get(_LOGIN), dict) and login.get("row") == row_id:
            return login
        found = self._documents.find(_IMPORTED_LOGIN, id=row_id) if heat_agent_user(data) else []
        return found[0].body if found else None

    def complete_login(self, row_id: str) -> dict[str, str]:
        """Create a resource's Keystone user, unless it exists, and return its login."""
        login = {"row": row_id, "suffix": _PASSWORD_SUFFIX}
        return login | self.domain.issue(row_id, self.password(login))

    def replace_heat_login(self, row: Row) -> None:
        """Give an imported server a login of the service's, of which its metadata tells the agent."""
        login = self.login(row.id, row.data)
        if login is None:
            # Record the login first, or a crash could leave a user that nothing deletes.
            self._documents.put(Document(_IMPORTED_LOGIN, row.id, {"row": row.id}))
        if "user_id" not in (login or {}):
            self._documents.put(Document(_IMPORTED_LOGIN, row.id, self.complete_login(row.id)))

    def note_own_login(self, row: Row) -> None:
        """Record that an imported server's agent no longer needs Heat's login."""
        if heat_agent_user(row.data) and not self._documents.find(AGENT_MOVED, id=row.id):
            self._documents.put(Document(AGENT_MOVED, row.id, {}))

    def password(self, login: dict[str, str]) -> str:
        return self.keys.secret("heat", login["row"]) + login.get("suffix", "")

    def zaqar(self, login: dict[str, str]) -> Rest:
        """Return Zaqar as the guest with that login sees it."""
        cloud = self.domain.as_guest(login["user_id"], self.password(login), login["project_id"])
        return cloud.rest(messaging.SERVICE)


class _ApiAccess(ApiAccess):
    """One resource's access to guests' credentials and to the project's software records."""

    def __init__(self, service: GuestService, host: GuestHost) -> None:
        self._service = service
        self._host = host
        self._records = service.records

    def credentials(self, kind: str) -> dict[str, Any]:
        if kind == "zaqar":
            if not self._host.cloud.has(messaging.SERVICE):
                raise InvalidValue("this cloud lacks the message service (Zaqar)")
            return self.credentials("heat")
        row_id, keys = self._host.unique_id, self._service.keys
        secret = keys.token(row_id) if kind == "token" else keys.secret(kind, row_id)
        self._host.conceal(secret)
        if kind == "token":
            return {"token": secret}
        if kind == "cfn":
            key = {"access_key_id": row_id, "secret_access_key": secret}
            return {"metadata_url": self.query_url(), **key}
        login_settings = self._service.domain.login_settings
        login = self._service.login(row_id, self._host.data) or {}
        if not (user := {key: value for key, value in login.items() if key not in _PRIVATE}):
            return {}
        password = self._service.password(login)
        self._host.conceal(password)
        return {**user, "password": password, **login_settings}

    def query_url(self) -> str:
        return f"{self._service.api_url}/"

    def issue_login(self) -> None:
        if self.credentials("heat"):
            return
        data, row_id = self._host.data, self._host.unique_id
        data[_LOGIN] = {"row": row_id}
        self._host.commit()
        data[_LOGIN] = self._service.complete_login(row_id)
        self._host.commit()

    def queue(self, name: str) -> messaging.MessageQueue | None:
        login = self._service.login(self._host.unique_id, self._host.data)
        if login is None or "user_id" not in login:
            return None
        if not login.get("has_queues"):
            self._host.data[_LOGIN] = login | {"has_queues": "yes"}
            self._host.commit()
        return messaging.MessageQueue(self._service.zaqar(login), name)

    def publish(self, kind: str, record: Record) -> None:
        if "status_reason" in record:
            record["status_reason"] = self._host.mask(record["status_reason"])
        if self._records.get(kind, record["id"]) is None:
            # Commit the resource first, or a crash could leave a record that nothing withdraws.
            self._host.commit()
        self._records.put(kind, record)

    def withdraw(self, kind: str, record_id: str) -> None:
        self._records.remove(kind, record_id)

    def config(self, config_id: str) -> Record | None:
        return self._records.get("config", config_id) if _ID.fullmatch(config_id) else None

    def deployed_to(self, server_id: str) -> dict[str, Record]:
        return self._records.deployed_to(server_id) if server_id else {}

    def check_deployable(self, server_id: str) -> None:
        self._records.check_deployable(server_id)
