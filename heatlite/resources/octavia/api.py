"""The REST clients for Octavia's load balancers and their parts, which its resource types use.

Every change to an object on a balancer goes through `Balancers.change`.
"""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Conflict,
    InTags,
    Marker,
    NotFound,
    RestCollection,
    Status,
    patiently,
)
from heatlite.scheduler import Task

SERVICE = "load-balancer"
_PENDING = ("PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE")
#: Retry a conflict three times even if the balancer looks idle: another client's change may be
#: over before it is seen.
_PAUSES = (0, 0, 0)
Record = dict[str, Any]


class OctaviaCollection(RestCollection):
    """The base of the collections of balancers and of the objects on a balancer."""

    service = SERVICE
    status_key = "provisioning_status"
    status = Status(ready={"ACTIVE"}, busy=_PENDING[:2], deleting=_PENDING[2:])
    # The marker is in the tags, since not all kinds have a description.
    marker = InTags()
    list_has_details = True

    def marked(self, marker: Marker, **filters: Any) -> str | None:
        with contextlib.suppress(NotFound):
            return super().marked(marker, **filters)
        return None

    def balancer_of(self, record: Record) -> str:
        """Return the id of the load balancer that the object is on."""
        return str(record["loadbalancers"][0]["id"])

    def until_idle(self, object_id: str) -> Task:
        """A task that ends with the object once nothing is pending, or with None if it is gone."""
        return self.until(object_id, lambda one: not one or one[self.status_key] not in _PENDING)

    def watched(self, ids: set[str]) -> Iterable[Record]:
        """List all the project's objects in one request, for a poll."""
        return self.matching(project_id=self.cloud.project_id)


class Balancers(OctaviaCollection):
    noun = "load balancer"
    key = "loadbalancer"
    path = "/v2/lbaas/loadbalancers"
    constraint = "octavia.loadbalancer"

    def balancer_of(self, record: Record) -> str:
        return str(record["id"])

    def change(self, balancer_id: str, call: Callable[[], Any]) -> Task:
        """A task that makes `call` when the balancer is free, and ends when it is free again.

        Octavia takes one change at a time to a balancer and all that is on it, and refuses others.
        """
        return self.in_turn(balancer_id, self._change(balancer_id, call))

    def _change(self, balancer_id: str, call: Callable[[], Any]) -> Task:
        seen = []

        def is_idle(balancer: Record | None) -> bool:
            seen.append(balancer and balancer[self.status_key])
            return seen[-1] not in _PENDING

        def wait() -> Task:
            seen.clear()
            yield from self.until(balancer_id, is_idle)
            return len(seen) > 1

        try:
            yield from patiently(call, wait=wait, pauses=_PAUSES)
        except Conflict:
            if seen != ["ERROR"]:
                raise
            raise CloudError(
                f"load balancer {balancer_id} is in status ERROR, so nothing on it can be changed: "
                "have an operator fail it over, or run "
                f"`openstack loadbalancer delete --cascade {balancer_id}`"
            ) from None
        balancer = yield from self.until_idle(balancer_id)
        if balancer and balancer[self.status_key] == "ERROR":
            raise self.bad_state(balancer)


class Listeners(OctaviaCollection):
    noun = key = "listener"
    path = "/v2/lbaas/listeners"
    constraint = "octavia.listener"


class Pools(OctaviaCollection):
    noun = key = "pool"
    path = "/v2/lbaas/pools"
    constraint = "octavia.pool"


class Members(OctaviaCollection):
    """The members of one pool."""

    noun = "pool member"
    key = "member"
    path = "/v2/lbaas/pools/{}/members"


class Monitors(OctaviaCollection):
    """The pools' health monitors."""

    noun = "health monitor"
    key = "healthmonitor"
    path = "/v2/lbaas/healthmonitors"

    def balancer_of(self, record: Record) -> str:
        pools = self.cloud.collection(Pools)
        return pools.balancer_of(pools.find(record["pools"][0]["id"]))


class Policies(OctaviaCollection):
    """The listeners' layer 7 policies."""

    noun = "L7 policy"
    key = "l7policy"
    path = "/v2/lbaas/l7policies"
    constraint = "octavia.l7policy"

    def balancer_of(self, record: Record) -> str:
        listeners = self.cloud.collection(Listeners)
        return listeners.balancer_of(listeners.find(record["listener_id"]))


class Rules(OctaviaCollection):
    """The rules of one layer 7 policy."""

    noun = "L7 rule"
    key = "rule"
    path = "/v2/lbaas/l7policies/{}/rules"


class Flavors(RestCollection):
    """Octavia's own flavors of load balancer, which are not Nova's."""

    service = SERVICE
    noun = "balancer flavor"
    key = "flavor"
    path = "/v2/lbaas/flavors"
    constraint = "octavia.flavor"
    filters, in_project = ("name",), False


class Zones(RestCollection):
    """Octavia's availability zones."""

    service = SERVICE
    noun = "balancer zone"
    key, plural, id_key = "availability_zone", "availability_zones", "name"
    path = "/v2/lbaas/availabilityzones"
    constraint = "octavia.availabilityzone"
    filters, in_project = ("name",), False
