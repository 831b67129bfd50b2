"""The resource types OS::Octavia::Pool, PoolMember and HealthMonitor."""

from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    Impact,
    InvalidValue,
    Marker,
    Schema,
    field_attribute,
    is_known,
    is_set,
    prop,
)
from heatlite.plugin.collections import Subnets
from heatlite.resources.octavia import api
from heatlite.resources.octavia.base import (
    PROTOCOLS,
    Named,
    Part,
    Switchable,
    check_given,
    default_pool_claim,
    setting,
    tenant_property,
)
from heatlite.scheduler import Task

_ALGORITHMS = ("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT")
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH")
_HTTP_DEFAULTS = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}


class _Persistence(Schema):
    """The value of `session_persistence`: how a client is kept with one member."""

    type: str = prop("How a client is known.", choices=("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"))
    cookie_name: str | None = prop("The application's cookie, for APP_COOKIE.", default=None)


class Pool(Part):
    """The members among which a load balancer shares traffic.

    A replacement for the same `listener` takes over as its default pool before it has members,
    which interrupts traffic. A pool that its listener no longer leads to is drift, and a repair
    replaces it.

    Octavia deletes a pool's members and monitor with it, even those that others added. So a
    retained member keeps its pool in the cloud, with the balancer and its subnet.
    """

    collection = api.Pools
    discoverable = True
    attributes_altered_by = {"healthmonitor_id": (), "listeners": (), "members": ()}
    unsupported_fields = {"tls_container_ref": None, "ca_tls_container_ref": None}

    class Properties(Named):
        listener: str | None = prop(
            "Whose default pool it is.", default=None, field="listener_id", refers=api.Listeners
        )
        loadbalancer: str | None = prop(
            "Or its balancer.", default=None, field="loadbalancer_id", refers=api.Balancers
        )
        protocol: str = prop("What the members speak.", choices=PROTOCOLS)
        lb_algorithm: str = prop("How a member is chosen.", choices=_ALGORITHMS, update=True)
        session_persistence: _Persistence | None = setting("Keeps a client with one member.")
        tls_enabled: bool = prop("Whether to speak TLS to the members.", default=False, update=True)

    healthmonitor_id = field_attribute("healthmonitor_id", "string", "Its health monitor.")
    listeners = field_attribute("listeners", "list", "Its listeners, each as a map with an id.")
    members = field_attribute("members", "list", "Its members, each as a map with an id.")

    def validate(self) -> None:
        parents = [self.props.listener, self.props.loadbalancer]
        persistence = self.props.session_persistence
        if is_known(parents) and not any(parents):
            raise InvalidValue("give 'listener' or 'loadbalancer'")
        if isinstance(persistence, _Persistence) and is_known(persistence.type):
            is_needed = persistence.type == "APP_COOKIE"
            path = ("session_persistence", "cookie_name")
            check_given(persistence.cookie_name, is_needed, "the type APP_COOKIE", *path)

    def field_value(self, name: str, value: Any) -> Any:
        if name == "session_persistence" and value:
            return {"type": value["type"], "cookie_name": value.get("cookie_name") or None}
        return super().field_value(name, value)

    def drift(self) -> dict[str, Any]:
        """Return the drift, including that the pool is no longer its listener's and gets no
        traffic.
        """
        actual = super().drift()
        if self.props.listener and not self.record()["listeners"]:
            actual["listener"] = None
        return actual

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one pool can be the default of its `listener`."""
        return [default_pool_claim(self.props.listener)] if is_set(self.props.listener) else []

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Return False: a release only stops it from being its listener's default pool."""
        return False

    def handle_release(self, contested: set[str]) -> Task:
        """Stop being the listener's default pool, so that a replacement can take that place."""
        return self._change_default(self.physical_id, None)

    def handle_reclaim(self) -> Task:
        """Become the listener's default pool again, as in a rollback."""
        return self._change_default(None, self.physical_id)

    def _change_default(self, old: str | None, new: str | None) -> Task:
        listeners = self.cloud.collection(api.Listeners)
        listener = listeners.get(self.field_value("listener", self.props.listener))
        if self.physical_id and listener and listener["default_pool_id"] == old:
            fields = {"default_pool_id": new}
            yield from self.change(lambda: listeners.update(listener["id"], fields))


class PoolMember(Part):
    """An address and a port to which a pool sends traffic.

    A replacement with the same address, port and pool deletes the old member first.
    """

    collection = api.Members
    discoverable = True
    listed_in = "members"
    unsupported_fields = {"backup": False}

    class Properties(Switchable):
        pool: str = prop("Its pool.", field=None, refers=api.Pools)
        address: str = prop("The address to send traffic to.", constraint="ip_addr")
        protocol_port: int = prop("The port to send traffic to.", min=1, max=65535)
        subnet: str | None = prop(
            "The subnet by which to reach it.", default=None, field="subnet_id", refers=Subnets
        )
        weight: int = prop("Its share of the traffic.", default=1, min=0, max=256, update=True)
        monitor_address: str | None = prop(
            "Another address for health checks.", default=None, constraint="ip_addr"
        )
        monitor_port: int | None = prop(
            "Another port for health checks.", default=None, min=1, max=65535
        )
        tags: list[Any] | None = prop("Its tags.", default=None, update=True, shared=True)

    def validate(self) -> None:
        if is_known(self.props.tags) and any(Marker.owns(str(t)) for t in self.props.tags or ()):
            raise InvalidValue("tags that begin with 'heatlite' are heatlite's own", "tags")

    def field_value(self, name: str, value: Any) -> Any:
        if name == "tags" and value:
            return list(dict.fromkeys(map(str, value)))
        return super().field_value(name, value)

    def claims(self) -> Iterable[str]:
        """Tell the engine that a pool can have each address and port only once."""
        props = self.props
        return [f"{props.address} port {props.protocol_port} in pool {props.pool}"]


class HealthMonitor(Part):
    """The check by which a pool tells which members can take traffic.

    A pool has one monitor, so a replacement deletes the old one first.
    """

    collection = api.Monitors
    discoverable = True
    loss = Impact.NONE
    attributes_altered_by = {"pools": ()}
    unsupported_fields = {"max_retries_down": 3, "domain_name": None}

    class Properties(Switchable):
        pool: str = prop("The pool to check.", field="pool_id", refers=api.Pools)
        type: str = prop("How to check.", choices=("PING", "TCP", "HTTP", "HTTPS", "UDP-CONNECT"))
        delay: int = prop("Seconds between checks.", min=0, update=True)
        timeout: int = prop("Seconds to wait for an answer.", min=0, update=True)
        max_retries: int = prop(
            "Checks to pass before a member gets traffic.", min=1, max=10, update=True
        )
        http_method: str | None = setting("The method of an HTTP check.", choices=_METHODS)
        url_path: str | None = setting("The path of an HTTP check.")
        expected_codes: str | None = setting("Its good answers, as '200,202' or '200-204'.")
        tenant_id: str | None = tenant_property()

    pools = field_attribute("pools", "list", "Its pool, as a map with an id.")

    def blank(self, name: str) -> Any:
        """Return the value of a property that is not set: Octavia's default for an HTTP check."""
        return _HTTP_DEFAULTS.get(name) if self.props.type in ("HTTP", "HTTPS") else None

    def claims(self) -> Iterable[str]:
        """Tell the engine that a pool can have only one monitor."""
        return [f"the health monitor of pool {self.props.pool}"]
