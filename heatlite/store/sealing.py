"""Encryption at rest, with AES-256-GCM. To seal a value is to encrypt it, and to open it is to
decrypt it.

The keys are in a file, one to a line and the newest last.
"""

import contextlib
import hashlib
import hmac
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from heatlite.files import drafted
from heatlite.store.records import StoreError

_FORMAT = b"\x01"
_NONCE_END = 13


def new_key() -> bytes:
    return os.urandom(32).hex().encode()


class KeyFile:
    """The file that holds the store's keys."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def make_folder(self) -> None:
        with self._translating():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)

    def read(self) -> list[bytes]:
        with self._translating():
            keys = self.path.read_bytes().split()
        if min(map(len, keys), default=0) < 32:
            raise StoreError(f"the key file {self.path} is damaged: restore it from a backup")
        return keys

    def write(self, keys: Sequence[bytes], *, like: "KeyFile | None" = None) -> None:
        """Write the keys atomically.

        With `like`, replace the file, and give it that file's owner and mode. Without, an existing
        file is kept.
        """
        path = Path(os.path.realpath(self.path))
        with self._translating(), drafted(path, b"".join(key + b"\n" for key in keys)) as draft:
            if like is None:
                # A link never replaces a file, so the key of a process that was faster stays.
                with contextlib.suppress(FileExistsError):
                    os.link(draft, path)
            else:
                model = like.path.stat()
                os.chown(draft, model.st_uid, model.st_gid)
                os.chmod(draft, model.st_mode)
                os.replace(draft, path)

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot use the key file {self.path}: {error.strerror}") from None


class Cipher:
    """Encrypts, decrypts and digests stored values.

    A sealed value is one format byte, a 12-byte nonce, and the ciphertext. It opens under any key
    that the key file has held since the process began.
    """

    def __init__(self, key_file: KeyFile) -> None:
        self._key_file = key_file
        self._ciphers: dict[bytes, AESGCM] = {}
        #: The key with which new values are sealed.
        self.key = self.reload()[-1]
        self.digest_key = hmac.digest(self.key, b"digest", hashlib.sha256)

    def reload(self) -> list[bytes]:
        keys = self._key_file.read()
        for key in keys:
            self._ciphers[key] = AESGCM(hmac.digest(key, b"seal", hashlib.sha256))
        return keys

    def seal(self, plain: bytes, key: bytes | None = None) -> bytes:
        nonce = os.urandom(_NONCE_END - 1)
        return _FORMAT + nonce + self._ciphers[key or self.key].encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes | None:
        """Decrypt a value.

        Return None if it was encrypted under a key that this process does not have.
        """
        found = self.identify(sealed)
        return None if found is None else found[1]

    def identify(self, sealed: bytes) -> tuple[bytes, bytes] | None:
        """Return the key that decrypts a value, and the plain value; or None if no key does."""
        if not sealed.startswith(_FORMAT) or len(sealed) < _NONCE_END:
            raise StoreError("a stored value is damaged, or was written by a newer heatlite")
        for key in self._candidates():
            with contextlib.suppress(InvalidTag):
                nonce, text = sealed[1:_NONCE_END], sealed[_NONCE_END:]
                return key, self._ciphers[key].decrypt(nonce, text, None)
        return None

    def _candidates(self) -> Iterator[bytes]:
        yield self.key
        # Read the key file again, since a rotation may have added a key.
        with contextlib.suppress(StoreError):
            self.reload()
        yield from self._ciphers.keys() - {self.key}

    def digest(self, plain: bytes) -> str:
        """Return a keyed hash of a value, which does not help in guessing a password in a known file."""
        return hmac.digest(self.digest_key, plain, hashlib.sha256).hex()
