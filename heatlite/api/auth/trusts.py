"""The credentials with which the service calls the cloud.

A request's token serves for reading. Work that may outlast it runs on a Keystone trust. All stacks
that one user changes in one project, with the same roles, share a trust, and so share their polls.
"""

import functools
import hashlib
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from keystoneauth1.identity.access import AccessInfoPlugin

from heatlite.api.auth.policy import Caller
from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import Credentials
from heatlite.cloud.errors import AuthenticationFailed, CloudError, NotFound
from heatlite.cloud.session import Session
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import green, wall_time
from heatlite.store.documents import Document
from heatlite.store.records import Stack
from heatlite.store.store import Store

_KIND, _INTENT, _PATH = "trust", "trust-intent", "/v3/OS-TRUST/trusts"
#: Seconds for which a trust is taken to be alive, and for which an unused one is kept.
_TRUSTED, _KEPT = 60.0, 600.0


@dataclass(frozen=True)
class Grant:
    """The credentials on which a stack's work runs: a trust, or a token if none can be made."""

    trust_id: str | None
    token: dict[str, Any] | None = None

    @classmethod
    def of(cls, root: Stack) -> "Grant":
        return cls(root.trust_id, root.token)


class Trusts:
    """Creates, reuses and deletes Keystone trusts, and opens the cloud with them.

    `trustee(trust_id)` returns the service user's login. `where` holds the region, the TLS options
    and the rest of what a session needs.
    """

    def __init__(
        self,
        store: Store,
        trustee: Callable[[str | None], Any],
        where: Credentials,
        settings: CloudSettings,
    ) -> None:
        self._store = store
        self._trustee = trustee
        self._where = where
        self._trustee_id: str | None = None
        self._settings = settings
        self._clouds: dict[str, Cloud] = {}
        self._granting: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def callers_cloud(self, caller: Caller) -> Cloud:
        """Return the cloud as the caller's own token reaches it."""
        return self._cloud(lambda: AccessInfoPlugin(caller.access))

    def cloud(self, grant: Grant) -> Cloud:
        """Return the cloud as a grant reaches it. Stacks with the same trust share the object."""
        trust_id = grant.trust_id
        if grant.token is not None:
            return self.callers_cloud(Caller(**grant.token))
        if trust_id is None:
            return self._cloud(_no_credentials)
        if trust_id not in self._clouds:
            self._clouds[trust_id] = self._cloud(lambda: self._trustee(trust_id))
        return self._clouds[trust_id]

    def grant(self, caller: Caller) -> Grant:
        """Find or create a trust from the caller, or else fall back on their token.

        Raises `CloudError` if Keystone cannot be reached.
        """
        by_token = Grant(None, {"token": caller.token, "details": caller.details})
        if caller.details["token"].get("application_credential", {}).get("restricted"):
            return by_token
        roles = sorted(caller.access.role_ids)
        grantor = f"{caller.access.user_id} {roles}"
        key = _lookup_key(f"{grantor} redelegable")
        with self._granting.setdefault(key, green.semaphore()):
            if found := self._stored(caller, key):
                return found
            try:
                return Grant(self._obtain(caller, roles, key))
            except CloudError as error:
                # 403 is for a token that is delegated itself. 404 is for a role that the token has
                # and no assignment gives, as a federated user's from a mapped group.
                if error.status not in (403, 404):
                    raise
                # An earlier release's trust cannot be redelegated, but it outlasts a token.
                return self._stored(caller, _lookup_key(grantor)) or by_token

    def _stored(self, caller: Caller, key: str) -> Grant | None:
        """Return a live trust that is stored under that key, if there is one."""
        trusts = self._store.documents.find(_KIND, project=caller.project_id, lookup=key)
        return next((Grant(trust.id) for trust in trusts if self._is_alive(trust, caller)), None)

    def sweep(self) -> None:
        """Delete the trusts that no stack needs any more."""
        self._clouds.clear()
        for trust in self._store.documents.find(_KIND):
            if self._is_unused(trust) and self._delete_trust(trust):
                self._forget(trust)

    def _delete_trust(self, trust: Document) -> bool:
        """Delete a trust in Keystone. Return false if that should be tried again later."""
        cloud = self.cloud(Grant(trust.id))
        try:
            identity = cloud.rest("identity")
            granted = identity.get(_PATH, trustor_user_id=cloud.session.access().user_id)["trusts"]
            # Keystone would delete redelegated trusts too, and an alarm with one would stop acting.
            if any(other.get("redelegated_trust_id") == trust.id for other in granted):
                return False
            identity.request("DELETE", f"{_PATH}/{trust.id}")
        except NotFound:
            pass
        except AuthenticationFailed:
            # A trust that has ended and a wrong password both give 401. This raises for the second.
            self._own_session.invalidate()
            self._own_session.access()
        except CloudError as error:
            if error.transient:
                raise
            return False
        return True

    def _is_unused(self, trust: Document) -> bool:
        """Whether no stack needs the trust. If so, it is also hidden from new requests.

        Other engines use a trust without recording that only while its last use is recent.
        """
        latest = self._store.documents.find(_KIND, id=trust.id)
        if not latest or wall_time() - latest[0].body["used_at"] < _KEPT:
            return False
        if any(root.trust_id == trust.id for root in self._store.search.roots(trust.project)):
            return False
        # Clear the look-up key, so that no request finds the trust from here on.
        self._store.documents.put(replace(trust, lookup=""))
        return True

    def _is_alive(self, trust: Document, caller: Caller) -> bool:
        """Whether Keystone still has the trust.

        This asks with the caller's token, since a login on the trust makes Keystone hash a
        password.
        """
        if wall_time() - trust.body["used_at"] < _TRUSTED:
            return True
        # Record a use that is recent enough to keep `sweep` from deleting the trust, but too old to
        # skip the next check if this one fails.
        self._note_use(trust, wall_time() - _TRUSTED)
        try:
            terms = self.callers_cloud(caller).rest("identity").get(f"{_PATH}/{trust.id}")["trust"]
        except CloudError as error:
            if error.status == 403:
                # Keystone shows no trust to an application credential, however alive it is.
                return self._accepts_login(trust)
            if error.status != 404:
                raise
        else:
            if terms["trustee_user_id"] == self._own_id():
                self._note_use(trust, wall_time())
                return True
        self._forget(trust)
        return False

    def _accepts_login(self, trust: Document) -> bool:
        """Whether the service can log in on the trust. If not, it is left for the sweep."""
        try:
            self._cloud(lambda: self._trustee(trust.id)).session.access()
        except AuthenticationFailed:
            self._store.documents.put(replace(trust, lookup=""))
            return False
        self._note_use(trust, wall_time())
        return True

    def _note_use(self, trust: Document, moment: float) -> None:
        self._store.documents.put(replace(trust, body={"used_at": moment}))

    def _forget(self, trust: Document) -> None:
        self._store.documents.remove(trust)
        self._clouds.pop(trust.id, None)

    def _obtain(self, caller: Caller, roles: list[str], key: str) -> str:
        """Create a trust, or find by its description one that a crash left unrecorded."""
        documents, project = self._store.documents, caller.project_id
        identity = self.callers_cloud(caller).rest("identity")
        earlier = documents.find(_INTENT, project=project, lookup=key)
        intent = earlier[0] if earlier else Document(_INTENT, uuid.uuid4().hex, {}, project, key)
        documents.put(intent)
        marker, user = f"heatlite:{intent.id}", caller.access.user_id
        granted = identity.get(_PATH, trustor_user_id=user)["trusts"] if earlier else []
        trust = next((trust for trust in granted if trust.get("description") == marker), None)
        if trust is None:
            body = {"trust": self._terms(caller, roles) | {"description": marker}}
            trust = identity.request("POST", _PATH, body)["trust"]
        documents.put(Document(_KIND, trust["id"], {"used_at": wall_time()}, project, key))
        documents.remove(intent)
        return str(trust["id"])

    def _terms(self, caller: Caller, roles: list[str]) -> dict[str, Any]:
        """Return the body of the request that creates a trust from the caller to the service."""
        return {
            "trustor_user_id": caller.access.user_id,
            "trustee_user_id": self._own_id(),
            "project_id": caller.project_id,
            "impersonation": True,
            # For a `trust+` action, Aodh makes a trust of its own with the token that it is sent.
            "allow_redelegation": True,
            "roles": [{"id": role} for role in roles],
        }

    def _own_id(self) -> str:
        if self._trustee_id is None:
            self._trustee_id = str(self._own_session.access().user_id)
        return self._trustee_id

    @functools.cached_property
    def _own_session(self) -> Session:
        """The service user's login. It is kept, so that not every request repeats a refused one."""
        own = replace(self._where, auth=self._trustee(None))
        return Session(own, self._settings, needs_project=False)

    def _cloud(self, auth: Callable[[], Any]) -> Cloud:
        return Cloud(lambda: replace(self._where, auth=auth()), self._settings)


def _lookup_key(terms: str) -> str:
    return hashlib.sha256(terms.encode()).hexdigest()


def _no_credentials() -> Any:
    raise AuthenticationFailed("no credentials are stored for this stack: update it once")
