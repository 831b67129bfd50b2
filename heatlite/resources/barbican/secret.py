"""The resource type OS::Barbican::Secret, which stores a password, a key or a certificate."""

import base64
from typing import Any

from heatlite.plugin import (
    CloudError,
    Difference,
    Impact,
    InvalidValue,
    Marker,
    attribute,
    is_known,
    prop,
)
from heatlite.resources.barbican.api import Secrets
from heatlite.resources.barbican.base import BarbicanResource, KeyProperties

_TEXT, _BINARY = "text/plain", "application/octet-stream"


class Secret(BarbicanResource):
    """A password, a key or a certificate. Deleting or replacing it erases the payload.

    `payload` and `decrypted_payload` are masked like a hidden parameter. If a secret that was taken
    over holds another payload than the template's, that is drift.
    """

    collection = Secrets
    loss = Impact.ERASES

    class Properties(KeyProperties):
        secret_type: str = prop(
            "What kind of secret it is.",
            default="opaque",
            choices=["symmetric", "public", "private", "certificate", "passphrase", "opaque"],
        )
        payload: str | None = prop("The secret itself.", default=None, secret=True)
        payload_content_type: str | None = prop(
            "The payload's media type, if not text.", default=None, choices=[_TEXT, _BINARY]
        )
        payload_content_encoding: str | None = prop(
            "How a binary payload is written.", default=None, choices=["base64"]
        )

    @attribute("decrypted_payload", "string", secret=True)
    def decrypted_payload(self) -> Any:
        """The payload: in base64, if it is not UTF-8 text."""
        return self.objects.text(self.physical_id)

    def validate(self) -> None:
        kind, encoding = self.props.payload_content_type, self.props.payload_content_encoding
        if is_known([kind, encoding]) and (kind == _BINARY) != bool(encoding):
            raise InvalidValue(f"'payload_content_encoding' goes with {_BINARY}, which needs it")
        if not is_known([kind, encoding, payload := self.props.payload]):
            return
        if (kind or payload is not None) and not (payload or "").strip():
            raise InvalidValue("the payload is empty")
        try:
            self._content()
        except ValueError:
            raise InvalidValue("the payload is not base64", "payload") from None

    def field_value(self, name: str, value: Any) -> Any:
        is_text = name == "payload_content_type" and self.props.payload and not value
        return _TEXT if is_text else super().field_value(name, value)

    def find_marked(self, marker: Marker, key: str) -> str | None:
        """Find the secret by name and payload, since another stack may have used the same name."""
        found = super().find_marked(marker, key)
        return None if found and self._holds_another(found) else found

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        try:
            # A payload cannot change, so only that of a secret that was taken over is read.
            differs = self.recall("url") and self._holds_another(self.physical_id)
        except CloudError as error:
            # Some users may see a secret but not its payload.
            if error.status != 403:
                raise
            return drift
        if differs:
            obstacle = "it takes a new secret, which `heatlite restart` will make"
            drift["payload"] = Difference("******", obstacle=obstacle)
        return drift

    def _holds_another(self, reference: str) -> bool:
        return bool(self.props.payload) and self.objects.content(reference) != self._content()

    def _content(self) -> bytes:
        """Return the payload as Barbican stores it: stripped and decoded."""
        text: str = (self.props.payload or "").strip()
        return base64.b64decode(text) if self.props.payload_content_encoding else text.encode()
