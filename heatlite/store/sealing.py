"""Encryption at rest: AES-256-GCM, under a key file that is made on first use."""

import contextlib
import hashlib
import hmac
import os
import tempfile
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from heatlite.store.records import StoreError

_FORMAT = b"\x01"
_NONCE_END = 13


class Sealer:
    """A sealed value is one format byte, a 12-byte nonce, and the ciphertext."""

    def __init__(self, key_file: Path) -> None:
        try:
            if not key_file.exists():
                _create(key_file)
            secret = key_file.read_bytes().strip()
        except OSError as error:
            raise StoreError(f"cannot use the key file {key_file}: {error.strerror}") from None
        if len(secret) < 32:
            raise StoreError(f"the key file {key_file} is damaged: restore it from a backup")
        self._cipher = AESGCM(hmac.digest(secret, b"seal", hashlib.sha256))
        self._digest_key = hmac.digest(secret, b"digest", hashlib.sha256)

    def seal(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_END - 1)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes | None:
        """None if it was sealed under another key."""
        if not sealed.startswith(_FORMAT) or len(sealed) < _NONCE_END:
            raise StoreError("a stored value is damaged, or was written by a newer heatlite")
        try:
            return self._cipher.decrypt(sealed[1:_NONCE_END], sealed[_NONCE_END:], None)
        except InvalidTag:
            return None

    def digest(self, plain: bytes) -> str:
        """Keyed, so that it does not help in guessing a password in a known file."""
        return hmac.digest(self._digest_key, plain, hashlib.sha256).hex()


def _create(key_file: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=key_file.parent) as draft:
        draft.write(os.urandom(32).hex().encode() + b"\n")
        draft.flush()
        os.fsync(draft.fileno())
        # Linking is atomic, and loses to a process that was faster.
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, key_file)
    # Nothing may be committed under a key that a power cut could still take away.
    folder = os.open(key_file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
