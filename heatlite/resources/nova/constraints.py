"""Custom constraints for what a server refers to."""

from heatlite.plugin import Constraint

FLAVOR = Constraint(lambda name, cloud: cloud.compute.flavors.find(name), "compute")
SERVER = Constraint(lambda name, cloud: cloud.compute.servers.find(name), "compute")
# Templates use an empty name for "no key", and for "no image" when booting from a volume.
KEY_PAIR = Constraint(lambda name, cloud: name and cloud.compute.key_pairs.find(name), "compute")
IMAGE = Constraint(lambda name, cloud: name and cloud.images.find(name), "image")
