"""Custom constraints for Neutron's objects. Templates use an empty name for "none"."""

from heatlite.plugin import Constraint


def _exists(collection: str) -> Constraint:
    return Constraint(
        lambda name, cloud: name and getattr(cloud.network, collection).find(name), "network"
    )


NETWORK = _exists("networks")
PORT = _exists("ports")
QOS_POLICY = _exists("qos_policies")
ROUTER = _exists("routers")
SECURITY_GROUP = _exists("security_groups")
SEGMENT = _exists("segments")
SUBNET = _exists("subnets")
SUBNET_POOL = _exists("subnet_pools")
