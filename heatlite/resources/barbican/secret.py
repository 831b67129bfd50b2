"""OS::Barbican::Secret."""

import base64
from typing import Any

from heatlite.plugin import Impact, InvalidValue, Marker, attribute, is_known, prop
from heatlite.resources.barbican.api import Secrets
from heatlite.resources.barbican.base import BarbicanResource, KeyProperties

_TEXT, _BINARY = "text/plain", "application/octet-stream"


class Secret(BarbicanResource):
    """A password, a key or a certificate. Deleting or replacing it erases the payload.

    `payload` and `decrypted_payload` are masked like a hidden parameter.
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
        is_other = found and self.props.payload and self.objects.content(found) != self._content()
        return None if is_other else found

    def _content(self) -> bytes:
        """Return the payload as Barbican stores it: stripped and decoded."""
        text: str = (self.props.payload or "").strip()
        return base64.b64decode(text) if self.props.payload_content_encoding else text.encode()
