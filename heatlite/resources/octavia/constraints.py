"""Custom constraints: the value names something that Octavia has."""

from heatlite.plugin import Collection, Constraint
from heatlite.resources.octavia import api


def _one_of(kind: type[Collection]) -> Constraint:
    return Constraint(lambda value, cloud: cloud.collection(kind).find(value), api.SERVICE)


BALANCER = _one_of(api.Balancers)
FLAVOR = _one_of(api.Flavors)
LISTENER = _one_of(api.Listeners)
POLICY = _one_of(api.Policies)
POOL = _one_of(api.Pools)
ZONE = _one_of(api.Zones)
