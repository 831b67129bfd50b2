"""The resource type OS::Barbican::Order, which has Barbican generate a key or a key pair."""

import contextlib
from typing import Any

from heatlite.plugin import (
    Impact,
    InvalidValue,
    NotFound,
    attribute,
    field_attribute,
    is_known,
    prop,
)
from heatlite.resources.barbican.api import Orders, SecretContainers, Secrets
from heatlite.resources.barbican.base import BarbicanResource, KeyProperties
from heatlite.scheduler import Task

_NO_CERTIFICATES = "Barbican no longer takes orders for certificates"


def _for_certificates() -> Any:
    return prop("For a certificate.", unsupported=_NO_CERTIFICATES, field=None)


class Order(BarbicanResource):
    """A key or a key pair that Barbican generates.

    Deleting the order erases the keys, which Heat leaves behind. To keep them, set
    `deletion_policy: Retain`. `pass_phrase` encrypts the private key, while under Heat it has no
    effect. Orders for certificates are refused, because Barbican no longer takes them.
    """

    collection = Orders
    loss = Impact.ERASES

    class Properties(KeyProperties):
        type: str = prop("What to generate.", choices=["key", "asymmetric", "certificate"])
        payload_content_type: str | None = prop("The key's media type.", default=None)
        pass_phrase: str | None = prop(
            "Encrypts the private key of a pair.", default=None, secret=True, field="passphrase"
        )
        ca_id: str | None = _for_certificates()
        profile: str | None = _for_certificates()
        request_data: str | None = _for_certificates()
        request_type: str | None = _for_certificates()
        source_container_ref: str | None = _for_certificates()
        subject_dn: str | None = _for_certificates()

    order_ref = field_attribute("order_ref", "string", "The order's URL.")
    secret_ref = field_attribute("secret_ref", "string", "The URL of a key.")
    container_ref = field_attribute("container_ref", "string", "The URL of a pair's container.")

    @attribute("public_key", "string")
    def public_key(self) -> str | None:
        """The public key of a pair."""
        return self._part("public_key")

    @attribute("private_key", "string", secret=True)
    def private_key(self) -> str | None:
        """The private key of a pair."""
        return self._part("private_key")

    @attribute("certificate", "string")
    def certificate(self) -> str | None:
        """The certificate, if an old order made one."""
        return self._part("certificate")

    @attribute("intermediates", "string")
    def intermediates(self) -> str | None:
        """The certificate's chain, if an old order made one."""
        return self._part("intermediates")

    def validate(self) -> None:
        given = self.props.given()
        if self.props.type == "certificate":
            raise InvalidValue(_NO_CERTIFICATES, "type")
        if self.props.type == "key" and is_known(self.props.pass_phrase) and self.props.pass_phrase:
            raise InvalidValue("only an asymmetric order takes a 'pass_phrase'", "pass_phrase")
        for name in ("algorithm", "bit_length"):
            if is_known(given.get(name)) and not given.get(name):
                raise InvalidValue(f"an order needs {name!r}")

    def also_deletes(self, given_up: set[str]) -> list[str]:
        """Return the URLs of the generated secrets and their container, which go with the order."""
        return list(self.recall("products", ()))

    def handle_create(self) -> Task:
        yield from super().handle_create()
        self._note_products()

    def handle_adopt(self) -> None:
        super().handle_adopt()
        self._note_products()

    def _note_products(self) -> None:
        self.remember("products", [reference for _, reference in self._products()])

    def handle_delete(self) -> Task:
        """Delete the generated keys, which Barbican would leave, and then the order that lists
        them.
        """
        if self.physical_id:
            yield from self.objects.until(
                self.physical_id, lambda order: not order or order["status"] != "PENDING"
            )
            for objects, reference in self._products():
                objects.delete(reference)
        yield from super().handle_delete()

    def _products(self) -> list[tuple[Any, str]]:
        """Return the collection and URL of each secret that the order made, then of its container."""
        record, secrets = self.record(), self.cloud.collection(Secrets)
        made: list[tuple[Any, str]] = [(secrets, one) for one in self._parts().values()]
        made.append((secrets, record.get("secret_ref", "")))
        made.append((self.cloud.collection(SecretContainers), record.get("container_ref", "")))
        return [pair for pair in made if pair[1]]

    def _parts(self) -> dict[str, str]:
        """Return the URL of each secret of a generated key pair, by its name in the container."""
        if container := self.record().get("container_ref"):
            with contextlib.suppress(NotFound):
                return self.cloud.collection(SecretContainers).members(container)
        return {}

    def _part(self, name: str) -> str | None:
        """Return the payload of one of those secrets, or None."""
        reference = self._parts().get(name)
        return reference and self.cloud.collection(Secrets).text(reference)

    def drift(self) -> dict[str, Any]:
        """Return the drift. Raises `NotFound` also if a generated key is gone."""
        for objects, reference in self._products():
            objects.show(reference)
        return super().drift()
