"""The base class and the common properties of Barbican's resource types."""

from typing import Any

from heatlite.plugin import RestResource, Schema, field_attribute, prop


class Named(Schema):
    """The property that all of Barbican's types have."""

    name: str | None = prop("Its name, which need not be unique.", default=None)


class KeyProperties(Named):
    """The properties that a secret and an order have in common."""

    algorithm: str | None = prop("The key's algorithm, such as aes or rsa.", default=None)
    bit_length: int | None = prop("The key's length in bits.", default=None, min=0)
    mode: str | None = prop("The algorithm's mode, such as cbc.", default=None)
    expiration: str | None = prop(
        "When Barbican stops giving the secret out.", default=None, constraint="expiration"
    )


class BarbicanResource(RestResource):
    """The base of Barbican's resource types. The reference is a URL, and any change replaces one."""

    status = field_attribute("status", "string", "Its status.")

    def handle_adopt(self) -> None:
        """Store the URL, since the object may have been named by its bare id."""
        self.remember("url", self.record()["id"])

    def reference(self) -> Any:
        return self.recall("url") or super().reference()

    def field_value(self, name: str, value: Any) -> Any:
        # Barbican strips a name, and refuses a value that is empty or zero.
        return super().field_value(name, (value or "").strip() if name == "name" else value) or None
