"""The resource type OS::Manila::Share, a shared file system with its access rules."""

import contextlib
from collections.abc import Mapping
from typing import Any

from heatlite.plugin import (
    Difference,
    Impact,
    InvalidValue,
    NotFound,
    RestResource,
    Schema,
    attribute,
    field_attribute,
    is_known,
    patiently,
    prop,
)
from heatlite.resources.manila.api import (
    AccessRules,
    Record,
    ShareNetworks,
    Shares,
    ShareTypes,
    Snapshots,
)
from heatlite.resources.manila.networks import Described
from heatlite.scheduler import Task

#: The fields that only an action can change.
_BY_ACTION = ("size", "access_rules")


class AccessRule(Schema):
    """An entry of `access_rules`: a client that may mount the share."""

    access_type: str = prop("How the client is known.", choices=["ip", "user", "cert", "cephx"])
    access_to: str = prop("The client: an address, a network or a name.")
    access_level: str | None = prop("Its rights, if not rw.", default=None, choices=["ro", "rw"])


def _rule(one: Mapping[str, Any]) -> Record:
    level = one.get("access_level") or "rw"
    return {"access_type": one["access_type"], "access_to": one["access_to"], "access_level": level}


def _client(rule: Mapping[str, Any]) -> tuple[str, str]:
    return rule["access_type"], rule["access_to"]


class Share(RestResource):
    """A shared file system, and who may mount it.

    A larger `size` extends it. A smaller one is refused, where Heat replaces the share and erases
    its data. Changing an `access_level` removes the rule and makes it again, which interrupts that
    client.

    An update keeps the access rules and metadata that others added. They are drift, and `apply
    --repair` asks before it removes them.
    """

    collection = Shares
    loss = Impact.ERASES

    class Properties(Described):
        description: str | None = prop(
            "Text shown in the cloud.", default=None, update=True, blank=None
        )
        share_protocol: str = prop(
            "How it is mounted.",
            choices=["NFS", "CIFS", "GlusterFS", "HDFS", "CEPHFS"],
            field="share_proto",
        )
        size: int = prop("Its size in GiB. It can only grow.", update=True)
        share_type: str | None = prop("Its type.", default=None, refers=ShareTypes)
        share_network: str | None = prop(
            "Where it is served.", default=None, refers=ShareNetworks, field="share_network_id"
        )
        snapshot: str | None = prop(
            "What it starts as.",
            default=None,
            refers=Snapshots,
            lifetime_dependency=False,
            field="snapshot_id",
        )
        is_public: bool = prop("Whether every project sees it.", default=False, update=True)
        metadata: dict[str, Any] | None = prop(
            "Keys and values of your own.", default=None, update=True, shared=True
        )
        access_rules: list[AccessRule] = prop(
            "Who may mount it.", default=[], update=True, shared=True
        )

    availability_zone = field_attribute("availability_zone", "string", "Its zone.")
    created_at = field_attribute("created_at", "string", "When it was made.")
    back_end = field_attribute("host", "string", "For administrators: its back end.")
    project_id = field_attribute("project_id", "string", "The project that owns it.")
    share_server_id = field_attribute(
        "share_server_id", "string", "For administrators: its server."
    )
    status = field_attribute("status", "string", "Its status.")

    @attribute("export_locations", "list", volatile=True)
    def export_locations(self) -> list[str]:
        """The paths at which it can be mounted."""
        found = self.objects.request("GET", self.physical_id, "export_locations")
        return [one["path"] for one in found["export_locations"]]

    def validate(self) -> None:
        rules = self.props.given().get("access_rules") or []
        clients = (
            [_client(one) for one in rules if is_known(one)] if isinstance(rules, list) else []
        )
        if len(clients) > len(set(clients)):
            raise InvalidValue("two access rules are for the same client", "access_rules")

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        """Return INTERRUPTS if an access rule goes or changes, since its client loses the mount."""
        if is_known(after.size) and after.size < self.props.size:
            cause = f"a share cannot shrink from {self.props.size} GiB"
            raise InvalidValue(cause, "size", kind="grown")
        before, kept = (one.as_dict()["access_rules"] for one in (self.props, after))
        stays = is_known(kept) and all(_rule(one) in map(_rule, kept) for one in before)
        return Impact.NONE if stays else Impact.INTERRUPTS

    def field_value(self, name: str, value: Any) -> Any:
        if name == "metadata":
            return {key: str(item) for key, item in (value or {}).items()}
        if name == "access_rules":
            return list(map(_rule, value or ()))
        return super().field_value(name, value)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return sent == actual if name == "access_rules" else super().agrees(name, sent, actual)

    def actual_fields(self) -> Record:
        rules = [_rule(one) for one in self._rules() if self._is_healthy(one)]
        return self.record() | {"access_rules": rules}

    def drift(self) -> Record:
        drift = super().drift()
        if drift.get("size", 0) > (self.props.size or 0):
            obstacle = "shrinking could lose data: put this size in the template"
            drift["size"] = Difference(drift["size"], obstacle=obstacle)
        return drift

    def handle_create(self) -> Task:
        fields = self.fields()
        rules = fields.pop("access_rules")
        yield from self.create_object(fields)
        if rules:
            yield from self._set_rules(rules)

    def put(self, fields: Mapping[str, Any]) -> Task:
        yield from super().put({k: v for k, v in fields.items() if k not in _BY_ACTION})
        if "size" in fields:
            yield from patiently(self._grow, looks_first=True)
            yield from self.objects.until_ready(self.physical_id)
        if "access_rules" in fields:
            yield from self._set_rules(fields["access_rules"])

    def _grow(self) -> None:
        share = self.objects.get(self.physical_id)
        if share and share["status"] != "extending" and share["size"] < self.props.size:
            self.objects.send_action(self.physical_id, "extend", new_size=self.props.size)

    def _rules(self) -> list[Record]:
        return self.cloud.collection(AccessRules).matching(share_id=self.physical_id)

    def _is_healthy(self, rule: Record) -> bool:
        return rule["state"] not in (*AccessRules.status.failed, *AccessRules.status.deleting)

    def _set_rules(self, rules: list[Record]) -> Task:
        """Replace the share's access rules.

        A client can have only one, so the first for each client counts, and a new level needs a new
        rule.
        """
        wanted = list({_client(one): one for one in reversed(rules)}.values())[::-1]
        objects = self.cloud.collection(AccessRules)

        def deny() -> list[Record]:
            stale = [x for x in self._rules() if not (self._is_healthy(x) and _rule(x) in wanted)]
            for one in stale:
                if one["state"] not in objects.status.deleting:
                    with contextlib.suppress(NotFound):
                        self.objects.send_action(
                            self.physical_id, "deny_access", access_id=one["id"]
                        )
            return stale

        def allow() -> None:
            present = list(map(_rule, self._rules()))
            for one in wanted:
                if one not in present:
                    self.objects.send_action(self.physical_id, "allow_access", **one)

        for one in (yield from patiently(deny, looks_first=True)):
            yield from objects.until_gone(one["id"], objects.status.failed)
        yield from patiently(allow, looks_first=True)
        for one in self._rules():
            yield from objects.until_ready(one["id"])
