"""Custom constraints for what a server refers to."""

from heatlite.plugin import Constraint

FLAVOR = Constraint(lambda name, cloud: cloud.compute.flavors.find(name), "compute")
SERVER = Constraint(lambda name, cloud: cloud.compute.servers.find(name), "compute")
# Templates use an empty name for "no key", and for "no image" when booting from a volume.
KEY_PAIR = Constraint(lambda name, cloud: name and cloud.compute.key_pairs.find(name), "compute")
IMAGE = Constraint(lambda name, cloud: name and cloud.images.find(name), "image")
NETWORK = Constraint(lambda name, cloud: name and cloud.network.networks.find(name), "network")
PORT = Constraint(lambda name, cloud: name and cloud.network.ports.find(name), "network")
QOS_POLICY = Constraint(lambda name, cloud: cloud.network.qos_policies.find(name), "network")
ROUTER = Constraint(lambda name, cloud: cloud.network.routers.find(name), "network")
SECURITY_GROUP = Constraint(lambda name, cloud: cloud.network.security_groups.find(name), "network")
SUBNET = Constraint(lambda name, cloud: cloud.network.subnets.find(name), "network")
