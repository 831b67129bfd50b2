"""The resource type AWS::RDS::DBInstance, a nested stack with a MariaDB server."""

import hashlib
import ipaddress
import re
from typing import Any

from heatlite.plugin import InvalidValue, Schema, Unknown, attribute, is_known, prop
from heatlite.plugin.collections import KeyPairs, SecurityGroups
from heatlite.resources.appliances.base import Appliance, firewall, ingress_rules, reference
from heatlite.resources.nova.interfaces import fixed_addresses

#: MariaDB's names hold nothing beyond the basic plane, and cannot end in a space.
_NAME = r"[ -\ud7ff\ue000-\uffff]*[!-\ud7ff\ue000-\uffff]"
_LONGEST_NAME = 64
# The stored procedure survives a rebuild, and then drops the previous account.
_SQL = """\
SET NAMES utf8mb4;
CREATE PROCEDURE IF NOT EXISTS mysql.drop_master_user() DO 0;
CALL mysql.drop_master_user();
CREATE OR REPLACE PROCEDURE mysql.drop_master_user() DROP USER IF EXISTS {user}@`%`;
CREATE OR REPLACE USER {user}@`%` IDENTIFIED BY PASSWORD '*{digest}';
CREATE DATABASE IF NOT EXISTS {database};
GRANT ALL PRIVILEGES ON {pattern}.* TO {user}@`%`;
"""


class DBInstance(Appliance):
    """A server that runs MariaDB, with its data on a volume.

    A new name, account, password or port rebuilds the server, with the same address and data. The
    former account is dropped, and a former database stays. A larger volume is used from the next
    boot. The cloud gets only the password's hash.

    Without `DBSecurityGroups`, only the database's port is open, and only to the server's own
    subnet. SSH, or a client elsewhere, needs a group there.
    """

    template = "database.yaml"

    class Properties(Schema):
        engine: str = prop("The kind of database.", name="Engine", choices=["MySQL"], update=True)
        database: str = prop("The database to make.", name="DBName", pattern=_NAME, update=True)
        user: str = prop(
            "The account that has all rights to it.",
            name="MasterUsername",
            pattern=_NAME,
            max=80,
            update=True,
        )
        password: str = prop(
            "Its password.", name="MasterUserPassword", min=1, secret=True, update=True
        )
        flavor: str = prop(
            "The server's flavor; 'db.' in front is left out.", name="DBInstanceClass", update=True
        )
        size: str = prop(
            "The volume's size in GiB.",
            name="AllocatedStorage",
            pattern="[1-9][0-9]{0,8}",
            update=True,
        )
        port: str | None = prop(
            "The port to listen on; by default 3306.",
            name="Port",
            default=None,
            pattern="[0-9]{1,5}",
            update=True,
        )
        groups: list[Any] | None = reference(
            "DBSecurityGroups", SecurityGroups, "Without any, the port is open to its subnet only."
        )
        key_name: str | None = reference("KeyName", KeyPairs, "Key pair to install.")

    def validate(self) -> None:
        database = self.props.database
        if is_known(database) and len(_as_pattern(database)) > _LONGEST_NAME:
            cause = f"the name is over {_LONGEST_NAME} characters, with _, % and \\ counted twice"
            raise InvalidValue(cause, "DBName")
        if not 1024 <= self._port() <= 65535:
            raise InvalidValue("the port must be 1024 to 65535", "Port")

    def parameters(self) -> dict[str, Any]:
        props = self.props
        sources = self.recall("sources", [] if self.recall("networks") == [] else [Unknown()])
        parameters = {
            "flavor": props.flavor.removeprefix("db.") if is_known(props.flavor) else Unknown(),
            "size": props.size,
            "port": self._port(),
            "sql": self._sql(),
            "has_first_setup": self.has_first_setup(),
            # Leave out the project's default group, which admits its members from any subnet.
            **firewall(props.groups, ingress_rules([self._port()], sources), []),
        }
        return parameters if props.key_name is None else parameters | {"key_name": props.key_name}

    def has_first_setup(self) -> bool:
        """Whether the server keeps an earlier release's user data: only until a change rebuilds it."""
        if not (super().has_first_setup() and is_known([self._sql(), self._port()])):
            return False
        stored = self.child.stored_members()["setup"].properties["cloud_config"]
        settings, sql = (file["content"] for file in stored["write_files"][:2])
        return bool(sql == self._sql() and f"port = {self._port()}\n" in settings)

    def look_up(self) -> None:
        """Also store as "sources" the range of the server's subnet, which may reach the database."""
        super().look_up()
        if self.recall("sources") or not self.recall("networks"):
            return
        (network,) = self.recall("networks")
        listed = self.cloud.network.subnets.matching(network_id=network["network"])
        subnets = sorted((one for one in listed if one["ip_version"] == 4), key=_age)
        if addresses := self._addresses():
            subnets = [one for one in subnets if _holds_any(one["cidr"], addresses)]
        elif len(subnets) > 1:
            # Choose the subnet here, since the security group's rule is made before the server.
            self.host.data["networks"] = [{**network, "subnet": subnets[0]["id"]}]
        self.remember("sources", [one["cidr"] for one in subnets[:1]])

    @attribute("Endpoint.Address", "string")
    def address(self) -> Any:
        """The server's fixed address."""
        return self.output("address")

    @attribute("Endpoint.Port", "string")
    def endpoint_port(self) -> Any:
        """The port that it listens on."""
        return "3306" if self.props.port is None else self.props.port

    def _addresses(self) -> list[str]:
        """The fixed addresses of its server, if that has been built."""
        member = self.child.stored_members().get("server")
        server = member and member.created and self.cloud.compute.servers.get(member.reference)
        return fixed_addresses(server) if server else []

    def _port(self) -> Any:
        return int(self.endpoint_port()) if is_known(self.props.port) else Unknown()

    def _sql(self) -> Any:
        props = self.props
        if not is_known([props.database, props.user, props.password]):
            return Unknown()
        # MariaDB's own hash, so that the password itself never leaves this process.
        digest = hashlib.sha1(hashlib.sha1(props.password.encode()).digest()).hexdigest()
        return _SQL.format(
            user=_quoted(props.user),
            digest=digest.upper(),
            database=_quoted(props.database),
            pattern=_quoted(_as_pattern(props.database)),
        )


def _age(subnet: dict[str, Any]) -> tuple[str, str]:
    return subnet.get("created_at", ""), subnet["id"]


def _holds_any(cidr: str, addresses: list[str]) -> bool:
    return any(ipaddress.ip_address(one) in ipaddress.ip_network(cidr) for one in addresses)


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _as_pattern(database: str) -> str:
    """Escape a database's name for GRANT, which reads it as a pattern."""
    return re.sub(r"([_%\\])", r"\\\1", database)
