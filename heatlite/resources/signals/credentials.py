"""AWS::IAM::User, AWS::IAM::AccessKey and OS::Heat::AccessPolicy: credentials for guests.

They exist only in the stack, so they need no rights in the cloud and give none.
"""

import fnmatch
import secrets
from collections.abc import Iterator
from typing import Any

from heatlite.plugin import (
    HeatResource,
    Impact,
    InvalidValue,
    Resource,
    Schema,
    attribute,
    is_known,
    prop,
)

_IGNORED = "it has no effect"
#: The action by which a guest reads a resource's metadata.
_READ = "cloudformation:describestackresource"


class AccessPolicy(Resource):
    """Limits what the keys of a user may read. Its reference is its name in the template."""

    resumable = True

    class Properties(Schema):
        AllowedResources: list[Any] = prop("The names of resources in this stack.")

    def validate(self) -> None:
        allowed = self.props.AllowedResources
        for index, name in enumerate(allowed if isinstance(allowed, list) else ()):
            if is_known(name) and name not in self.host.sibling_names:
                cause = f"there is no resource {name!r} in this stack"
                raise InvalidValue(cause, "AllowedResources", index)


class Login(Schema):
    """The value of a user's `LoginProfile`, which has no effect."""

    Password: str | None = prop("A password.", default=None, secret=True)


class User(Resource):
    """The holder of access keys. Its reference is its generated name.

    It exists only in the stack. No Keystone user is made, so any member of a project can build one.

    Its keys may read the resources of their own stack that every `OS::Heat::AccessPolicy` in
    `Policies` allows, or all of them if `Policies` is empty. Changing a policy keeps the keys.

    A policy document in `Policies` is checked only for `cloudformation:DescribeStackResource`. The
    keys read nothing if any statement may deny that action. Without an access policy, they also
    read nothing unless a statement allows the action on the resource `*`, with no condition. A plan
    warns of both cases.
    """

    resumable = True

    class Properties(Schema):
        Policies: list[Any] | None = prop(
            "Access policies, all of which must allow a resource, or policy documents.",
            default=None,
        )
        Path: str | None = prop("Its place among users.", default=None, deprecated=_IGNORED)
        Groups: list[Any] | None = prop("Its groups.", default=None, deprecated=_IGNORED)
        LoginProfile: Login | None = prop("Its login.", default=None, deprecated=_IGNORED)

    def needs(self) -> list[str]:
        """Wait for the access policies, which `Policies` names as plain text."""
        return self._policy_names

    def validate(self) -> None:
        for name in self._policy_names:
            if not isinstance(self.host.sibling(name), AccessPolicy):
                cause = f"{name!r} is not an OS::Heat::AccessPolicy of this stack"
                raise InvalidValue(cause, "Policies")

    def foresee(self) -> Iterator[str]:
        """Warn in a plan if the policy documents would let the keys read nothing."""
        if is_known(self._documents) and not self._documents_permit():
            yield (
                "its policy documents do not clearly allow cloudformation:DescribeStackResource on "
                "every resource, so its keys may read nothing: use an OS::Heat::AccessPolicy"
            )

    def handle_create(self) -> None:
        self.physical_id = self.physical_id or self.physical_name

    def may_read(self, resource: str) -> bool:
        """Whether this user's keys may read the metadata of the sibling with that name."""
        if resource not in self.host.sibling_names or not self._documents_permit():
            return False
        policies = map(self.host.sibling, self._policy_names)
        return all(
            isinstance(policy, AccessPolicy) and resource in policy.props.AllowedResources
            for policy in policies
        )

    def _documents_permit(self) -> bool:
        """Whether the policy documents leave the keys able to read. In doubt they do not."""
        statements = [one for document in self._documents for one in _statements(document)]
        if any(map(_may_deny, statements)):
            return False
        return not self._documents or bool(self._policy_names) or any(map(_allows, statements))

    @property
    def _documents(self) -> list[Any]:
        given = self.props.Policies
        return [one for one in given if not isinstance(one, str)] if isinstance(given, list) else []

    @property
    def _policy_names(self) -> list[str]:
        given = self.props.Policies
        return [one for one in given if isinstance(one, str)] if isinstance(given, list) else []


class AccessKey(Resource):
    """A key with which a guest reads its stack's metadata from the service.

    Its reference is a random id, and its secret is stored encrypted. It signs
    `DescribeStackResource`, which `cfn-hup` and `cfn-get-metadata` call: a GET of `/v1/`, with a
    signature of version 2. It opens neither Keystone nor S3, and without the service nothing
    accepts it.
    """

    resumable = True
    loss = Impact.ERASES

    class Properties(Schema):
        UserName: str = prop("The reference of an AWS::IAM::User of this stack.")
        Serial: int | None = prop("Change it to get a new key.", default=None)
        Status: str | None = prop(
            "An inactive key may do nothing.", default=None, choices=("Active", "Inactive")
        )

    def validate(self) -> None:
        if not isinstance(self.host.sibling(self.props.UserName), User):
            raise InvalidValue("it must refer to an AWS::IAM::User of this stack", "UserName")

    def needs(self) -> list[str]:
        return [self.props.UserName]

    def handle_create(self) -> None:
        if self.physical_id is None:
            self.remember("secret_key", secrets.token_hex(20), secret=True)
            self.physical_id = secrets.token_hex(16)

    def handle_import(self, in_heat: HeatResource) -> None:
        self.remember("secret_key", in_heat.attribute("SecretAccessKey"), secret=True)

    def may_read(self, resource: str) -> bool:
        """Whether the key's bearer may read the resource of that name in the key's own stack."""
        user = self.host.sibling(self.props.UserName)
        is_active = self.props.Status != "Inactive"
        return is_active and isinstance(user, User) and user.may_read(resource)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    @attribute("UserName", "string", predictable=True)
    def user_name(self) -> Any:
        """The name of its user."""
        return self.props.UserName

    @attribute("SecretAccessKey", "string", secret=True)
    def secret_key(self) -> Any:
        """The secret."""
        return self.recall("secret_key")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _statements(policy: Any) -> list[dict[str, Any]]:
    """The statements of an inline policy. What is malformed becomes an empty one, which denies."""
    document = policy.get("PolicyDocument") if isinstance(policy, dict) else None
    found = document.get("Statement") if isinstance(document, dict) else None
    return [one if isinstance(one, dict) else {} for one in _as_list(found)]


def _covers_reading(statement: dict[str, Any]) -> bool | None:
    """Whether the statement's actions include reading metadata, or None if that is unclear."""
    actions = _as_list(statement.get("Action"))
    if "NotAction" in statement or not all(isinstance(one, str) for one in actions):
        return None
    return any(fnmatch.fnmatchcase(_READ, one.lower()) for one in actions)


def _may_deny(statement: dict[str, Any]) -> bool:
    return statement.get("Effect") != "Allow" and _covers_reading(statement) is not False


def _allows(statement: dict[str, Any]) -> bool:
    """Whether the statement allows reading every resource, with no condition."""
    return (
        statement.keys() <= {"Sid", "Effect", "Action", "Resource"}
        and statement.get("Effect") == "Allow"
        and _covers_reading(statement) is True
        and "*" in _as_list(statement.get("Resource"))
    )
