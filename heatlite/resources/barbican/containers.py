"""The resource types OS::Barbican::GenericContainer, CertificateContainer and RSAContainer."""

from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    InvalidValue,
    Schema,
    attribute,
    field_attribute,
    find_id,
    is_known,
    prop,
)
from heatlite.resources.barbican.api import SecretContainers, Secrets
from heatlite.resources.barbican.base import BarbicanResource, Named


def _secret(what: str) -> Any:
    return prop(f"The secret that holds {what}.", default=None, refers=Secrets, field=None)


class _Container(BarbicanResource):
    """The base of the container types, which group named secrets under one URL."""

    collection = SecretContainers
    container_type: ClassVar[str]
    #: The members that Barbican asks for, unless the container is empty.
    needed: ClassVar[tuple[str, ...]] = ()

    container_ref = field_attribute("container_ref", "string", "The container's URL.")
    consumers = field_attribute("consumers", "list", "The services that say that they use it.")

    @attribute("secret_refs", "map", volatile=True)
    def secret_refs(self) -> Any:
        """The URL of each secret, by its name in the container."""
        return self.objects.members(self.physical_id)

    def members(self) -> list[tuple[Any, Any]]:
        """Each secret's name in the container, and how the template refers to it."""
        given = self.props.given().items()
        found = ((key.removesuffix("_ref"), one) for key, one in given if key.endswith("_ref"))
        return [(name, one) for name, one in found if not is_known(one) or one]

    def validate(self) -> None:
        members = self.members()
        for what, values in zip(("name", "secret"), zip(*members, strict=True), strict=False):
            if len(known := list(filter(is_known, values))) > len(set(known)):
                raise InvalidValue(f"a container cannot have the same {what} twice")
        for name in self.needed if members else ():
            if name not in dict(members):
                raise InvalidValue(f"'{name}_ref' is needed")

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        if names is not None:
            return {}
        secrets = self.cloud.collection(Secrets)
        refs = [{"name": k, "secret_ref": find_id(self, secrets, v)} for k, v in self.members()]
        return super().fields() | {"type": self.container_type, "secret_refs": refs}


class Entry(Schema):
    """An entry of a generic container's `secrets`."""

    name: str = prop("The secret's name in the container.")
    ref: str = prop("The secret.", refers=Secrets)


class GenericContainer(_Container):
    """Groups any secrets under one URL. Deleting it leaves the secrets."""

    container_type = "generic"

    class Properties(Named):
        secrets: list[Entry] | None = prop("What it holds.", default=None, field=None)

    def members(self) -> list[tuple[Any, Any]]:
        entries = self.props.secrets
        listed = entries if isinstance(entries, list) else []
        return [(one.name, one.ref) for one in listed if isinstance(one, Entry)]


class CertificateContainer(_Container):
    """Groups a certificate with its key and chain, for a listener.

    Deleting it leaves the secrets.
    """

    container_type, needed = "certificate", ("certificate",)

    class Properties(Named):
        certificate_ref: str | None = _secret("the certificate")
        intermediates_ref: str | None = _secret("the chain of intermediate certificates")
        private_key_ref: str | None = _secret("the private key")
        private_key_passphrase_ref: str | None = _secret("the private key's passphrase")


class RSAContainer(_Container):
    """Groups the keys of an RSA pair under one URL. Deleting it leaves the secrets."""

    container_type, needed = "rsa", ("public_key", "private_key")

    class Properties(Named):
        public_key_ref: str | None = _secret("the public key")
        private_key_ref: str | None = _secret("the private key")
        private_key_passphrase_ref: str | None = _secret("the private key's passphrase")
