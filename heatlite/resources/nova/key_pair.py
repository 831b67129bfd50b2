"""The resource type OS::Nova::KeyPair, a public key for logging in to servers.

A key pair's name is its id, and it can carry no marker. It counts as this resource's only if the
name was free beforehand, and only for as long as it is the upload that this resource made. It
belongs to a user, not to the project, so whoever else works on the stack has to name that user.
"""

import contextlib
from typing import Any

from heatlite.plugin import (
    CloudError,
    Conflict,
    Found,
    HeatResource,
    Impact,
    Input,
    Inventory,
    Marker,
    NotFound,
    ObjectResource,
    Schema,
    attribute,
    find_id,
    first_set,
    is_known,
    prop,
)
from heatlite.plugin.collections import KeyPairs, Users
from heatlite.resources.nova.key_generation import ssh_key, x509_key
from heatlite.scheduler import Task


class KeyPair(ObjectResource):
    """A public key for logging in to servers. Its reference is its name.

    Without a `public_key`, heatlite generates an RSA key of 2,048 bits, with a certificate for
    `type: x509`. The private key never reaches the cloud. With `save_private_key` it is stored
    encrypted, and the attribute `private_key` gives it as PEM, or for x509 as a PKCS #12 file in
    base64.

    A name that is in use fails the create, even if the key is the same: use `external_id` for a key
    that you uploaded. A replacement under the same name deletes the old key pair first, and a
    rollback puts it back. That is refused if the old one is retained. Running servers keep the key
    that they booted with.

    A key pair belongs to the user who created it, not to the project, so only that user or an
    administrator can check, replace or delete it. If an earlier release created it, the owner is
    not known, and another user's delete leaves it with a warning.
    """

    collection = KeyPairs
    discoverable = True
    loss = Impact.ERASES

    class Properties(Schema):
        name: str = prop("Its name, which the user may not have in use.", min=1, max=255)
        public_key: str | None = prop("The key. Without one, a pair is generated.", default=None)
        save_private_key: bool = prop("Keep the private half of a generated pair.", default=False)
        type: str | None = prop("The kind of key.", default=None, choices=("ssh", "x509"))
        user: str | None = prop("Its owner, if that is another user.", default=None, refers=Users)

    @property
    def objects(self) -> KeyPairs:
        if self._owner_id in (None, self.cloud.user_id):
            return self.cloud.collection(KeyPairs)
        self.cloud.compute.require((2, 10), "another user's key pair")
        return self.cloud.collection(KeyPairs, self._owner_id)

    def handle_create(self) -> None:
        if self.recall("public_key") is None:
            self._choose_key()
        fields = {"name": self.props.name, "public_key": self.recall("public_key")}
        if self.props.type == "x509":
            fields["type"] = "x509"
        if self.objects.parents:
            fields["user_id"] = self._owner_id
        self.once(lambda marker: self.objects.create(fields)["id"])
        self.host.data.setdefault("created_at", self._read(self.physical_id).get("created_at"))

    def handle_import(self, in_heat: HeatResource) -> None:
        if private := in_heat.attribute("private_key"):
            self.remember("private_key", private, secret=True)

    def handle_adopt(self) -> None:
        self._choose_owner()
        found = self._read(self.physical_id)
        self.host.data.update(public_key=found["public_key"], created_at=found.get("created_at"))

    def handle_delete(self) -> Task:
        if self.is_healthy():
            yield from super().handle_delete()
        elif self.physical_id and not self._owner_id:
            # Earlier releases did not store who made it.
            self.host.report(
                f"warning: this user has no such key pair {self.physical_id!r}: if another user "
                "created it, it is still there"
            )

    def claims(self) -> list[str]:
        """Tell the engine that the user can have only one key pair of this name."""
        name, user = self.props.name, first_set(self.props.user, "this user")
        return [f"key pair {name!r} of {user}"] if is_known(name) else []

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return bool(changed)

    def deleted_by_release(self, contested: set[str]) -> bool:
        return True

    def release_obstacle(self, contested: set[str]) -> str | None:
        if self.host.retained and self.is_healthy():
            return f"the key pair {self.physical_id!r} is retained: give its successor another name"
        return None

    def handle_release(self, contested: set[str]) -> Task:
        """Delete the key pair, so that its replacement can have the name."""
        yield from self.handle_delete()
        self.host.physical_id = None
        self.host.data.pop("created_at", None)
        self.forget()

    def handle_reclaim(self) -> None:
        """Upload the stored public key again, as in a rollback."""
        self.handle_create()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        name = self.recall("name")
        if not self._is_own(name):
            return None
        return name if self.may_have_made(marker, self._read(name).get("created_at")) else None

    def find_unmarked(self) -> str | None:
        return str(self._read(self.props.name)["name"])

    def is_healthy(self) -> bool:
        return bool(self.physical_id) and self._is_own(self.physical_id)

    def drift(self) -> dict[str, Any]:
        # Try the shared list first. It has the public key, and `record` costs a request.
        with contextlib.suppress(CloudError):
            if self.objects.show(self.physical_id)["public_key"] == self.recall("public_key"):
                return {}
        return super().drift()

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the key pair with its public key, and its name as a parameter."""
        listed = self.objects.show(self.physical_id)
        text = "Name of the key pair. A user can have only one of that name, in all projects."
        name = Input(f"{found.name} key name", found.name, text)
        found.properties = {"name": name, "public_key": listed["public_key"]}
        if listed.get("type") == "x509":
            found.properties["type"] = "x509"
        found.notes.append("It is yours in every project, and deleting the stack deletes it.")

    def record(self) -> dict[str, Any]:
        if not self.is_healthy():
            raise NotFound(f"the key pair {self.recall('name')!r} is gone, or is another key now")
        return self._read(self.physical_id)

    @attribute("public_key", "string")
    def public_key(self) -> Any:
        """The public key."""
        return self.recall("public_key")

    @attribute("private_key", "string", secret=True)
    def private_key(self) -> Any:
        """The private key if it was generated and saved, and otherwise empty."""
        return self.recall("private_key", "")

    def _choose_key(self) -> None:
        """Store the public key to upload, generating a pair if need be. Raises if the name is taken."""
        props = self.props
        self._choose_owner()
        with contextlib.suppress(NotFound):
            self._read(props.name)
            raise Conflict(f"there is a key pair {props.name!r} already")
        public, private = props.public_key, None
        if not public:
            public, private = x509_key(self._owner_id) if props.type == "x509" else ssh_key()
        if private and props.save_private_key:
            self.remember("private_key", private, secret=True)
        self.remember("public_key", public)

    def _choose_owner(self) -> None:
        self.host.data["name"] = self.physical_id or self.props.name
        if self.props.user:
            self.host.data["user_id"] = find_id(self, Users, self.props.user)
        else:
            self.host.data["creator_id"] = self.cloud.user_id

    @property
    def _owner_id(self) -> Any:
        return self.recall("user_id") or self.recall("creator_id")

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return self.objects.fetch(name)
        except CloudError as error:
            if error.status != 403 or not self.objects.parents:
                raise
            cause = f"the key pair {name!r} belongs to user {self._owner_id}, and only that user"
            raise CloudError(f"{cause} or an administrator can manage it: {error}") from error

    def _is_own(self, name: str) -> bool:
        """Whether the key pair of that name is the upload that this resource made."""
        with contextlib.suppress(NotFound):
            found = self._read(name)
            is_same_upload = self.recall("created_at") in (None, found.get("created_at"))
            return is_same_upload and found["public_key"] == self.recall("public_key")
        return False
