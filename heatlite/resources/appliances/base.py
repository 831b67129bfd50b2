"""The base class of the AWS load balancer and database types, each a nested stack around a server."""

import importlib.resources
from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    ChildDefinition,
    Collection,
    HeatResource,
    InvalidValue,
    NotFound,
    StackResource,
    Unknown,
    is_known,
    prop,
)
from heatlite.resources.signals.mailbox import Mailbox
from heatlite.scheduler import Task

#: `report COMMAND...` tells the stack whether the command succeeded. SIGNAL is a handle's curl_cli.
_REPORT = """\
#!/bin/sh
if "$@"; then
  answer='{"status": "SUCCESS"}'
else
  reason="its program did not start: see its console log, and then mark the server unhealthy"
  answer='{"status": "FAILURE", "id": "server", "reason": "'$reason'"}'
fi
for attempt in $(seq 100); do
  SIGNAL --fail --silent --show-error --max-time 60 --data-binary "$answer" && exit
  sleep 10
done
exit 1
"""


class Appliance(StackResource):
    """A nested stack around one server, which installs its program at the first boot.

    Wherever a signal can reach the engine, the stack waits until the server reports that the
    program answers.
    """

    service = "compute"
    waits_again = True
    #: A file in this package.
    template: ClassVar[str]

    def parameters(self) -> dict[str, Any]:
        """Return the values for the nested template's parameters that are particular to this type."""
        raise NotImplementedError

    def child_definition(self) -> ChildDefinition:
        options = self.host.appliances
        common = {
            "image": options.image,
            "key_name": options.key_name,
            "networks": self.recall("networks", Unknown()),
            "reports": self._reports(),
            "report_script": _REPORT,
        }
        text = importlib.resources.files(__package__).joinpath(self.template).read_text("utf-8")
        return ChildDefinition(f"heatlite:{self.template}", common | self.parameters(), text=text)

    def handle_import(self, in_heat: HeatResource) -> None:
        raise InvalidValue("this type cannot be imported: Heat's server runs another setup")

    def foresee(self) -> Iterable[str]:
        """Refuse to plan a new appliance if the configured image is missing."""
        try:
            if not self.host.created:
                self.cloud.images.find(self.host.appliances.image)
        except NotFound as error:
            remedy = "name a current Debian or Ubuntu image in the option [appliances] image"
            raise InvalidValue(f"{error}: {remedy}") from None
        return ()

    def has_first_setup(self) -> bool:
        """Whether the server still has an earlier release's user data, which sends no signal."""
        return self.recall("reports") is None and "server" in self.child.stored_members()

    def look_up(self) -> None:
        """Read and store what the nested template needs to know about the cloud."""
        if not self.has_first_setup():
            self.remember("reports", self._reports())
        if self.recall("networks") is None:
            # Use the network that instances use too. Nova would refuse to choose among several.
            network = self.cloud.network.networks.default()
            self.remember("networks", [{"network": network}] if network else [])

    def handle_create(self) -> Task:
        self.look_up()
        yield from super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        self.look_up()
        yield from super().handle_update(before, changed)

    def _reports(self) -> bool:
        """Whether the server signals when it is ready.

        This is in its user data, so it never changes.
        """
        if (decided := self.recall("reports")) is not None:
            return bool(decided)
        if self.has_first_setup():
            return False
        return self.host.signal_url("heat") is not None or Mailbox(self).is_available


def reference(name: str, kind: type[Collection], description: str, **more: Any) -> Any:
    """Declare an optional property that names objects of that kind."""
    return prop(
        description, name=name, default=None, update=True, refers=kind, constraint=False, **more
    )


def firewall(groups: Any, rules: Any, base: list[str]) -> dict[str, Any]:
    """Return the template's parameters for security groups.

    These are the user's `groups`, or else the groups in `base` and a new one with `rules`.
    """
    if isinstance(groups, Unknown):
        return {"security_groups": groups, "has_firewall": Unknown(), "rules": Unknown()}
    if groups:
        return {"security_groups": groups, "has_firewall": False, "rules": []}
    return {"security_groups": base, "has_firewall": True, "rules": rules}


def ingress_rules(ports: Iterable[Any], sources: Iterable[Any]) -> Any:
    """The rules of a security group that opens each TCP port to each range of addresses."""
    rules = [
        {"remote_ip_prefix": source, "protocol": "tcp", "port_range_min": p, "port_range_max": p}
        for p in ports
        for source in sources
    ]
    return rules if is_known(rules) else Unknown()
