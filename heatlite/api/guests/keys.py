"""Derives the secrets with which guests (the agents on servers) authenticate, and signs URLs with them.

Each secret is derived from one stored key and the id of the resource's record. So there is nothing
to revoke: a secret is useless once that record has gone.
"""

import functools
import hmac
import secrets
import uuid
from collections.abc import Mapping

from keystoneclient.contrib.ec2.utils import Ec2Signer

from heatlite.store.documents import Document, Documents

_KIND = "guest-key"
#: Begins a token that heatlite checks itself. The row's id and the secret follow.
TOKEN_PREFIX = "heatlite-guest."
SIGNATURE_SCHEME = {"SignatureMethod": "HmacSHA256", "SignatureVersion": "2"}


class Keys:
    """Derives guests' secrets from the service's stored key."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    def secret(self, purpose: str, row_id: str) -> str:
        """Return a resource's secret for one purpose: "token", "cfn" or "heat"."""
        return _derived(self._own, purpose, row_id)

    def token(self, row_id: str) -> str:
        return f"{TOKEN_PREFIX}{row_id}.{self.secret('token', row_id)}"

    def accepted(self, purpose: str, row_id: str) -> list[str]:
        """Return every secret that is valid for a resource and purpose.

        There may be several, since processes that first started together may each have made a key.
        """
        return [_derived(key, purpose, row_id) for key in self._stored()]

    @functools.cached_property
    def _own(self) -> str:
        if not self._stored():
            self._documents.put(Document(_KIND, uuid.uuid4().hex, {"key": secrets.token_hex(32)}))
        return self._stored()[0]

    def _stored(self) -> list[str]:
        return [document.body["key"] for document in self._documents.find(_KIND)]


def signature(secret: str, method: str, host: str, path: str, query: Mapping[str, str]) -> str:
    """Compute a request's AWS signature, version 2."""
    signed = {name: value for name, value in query.items() if name != "Signature"}
    request = {"verb": method, "host": host, "path": path, "params": signed | SIGNATURE_SCHEME}
    return str(Ec2Signer(secret).generate(request))


def matches(given: str, expected: str) -> bool:
    """Compare two secrets in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _derived(key: str, purpose: str, row_id: str) -> str:
    return hmac.digest(
        key.encode(), f"{purpose}:{row_id}".encode(errors="replace"), "sha256"
    ).hex()[:40]
