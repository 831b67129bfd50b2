"""Gives plugins the collections of OpenStack's core services under one public name.

A collection is the client for one kind of cloud object, such as `Servers` or `Ports`: it lists,
finds, creates and deletes them. A plugin names one in `prop(refers=...)`, as its `collection`, or
in `Cloud.collection`.
"""

from heatlite.cloud.compute import Flavors, KeyPairs, NovaCollection, Servers
from heatlite.cloud.identity import (
    Domains,
    Endpoints,
    Groups,
    Projects,
    Regions,
    RoleAssignments,
    Roles,
    Services,
    Users,
)
from heatlite.cloud.image import Images
from heatlite.cloud.network import (
    FloatingIps,
    Networks,
    Ports,
    QosPolicies,
    Routers,
    SecurityGroupRules,
    SecurityGroups,
    Segments,
    SubnetPools,
    Subnets,
    Trunks,
)
from heatlite.cloud.objects import Containers
from heatlite.cloud.storage import Backups, Encryptions, Snapshots, Volumes, VolumeTypes

__all__ = [
    "Backups",
    "Containers",
    "Domains",
    "Encryptions",
    "Endpoints",
    "Flavors",
    "FloatingIps",
    "Groups",
    "Images",
    "KeyPairs",
    "Networks",
    "NovaCollection",
    "Ports",
    "Projects",
    "QosPolicies",
    "Regions",
    "RoleAssignments",
    "Roles",
    "Routers",
    "SecurityGroupRules",
    "SecurityGroups",
    "Segments",
    "Servers",
    "Services",
    "Snapshots",
    "SubnetPools",
    "Subnets",
    "Trunks",
    "Users",
    "VolumeTypes",
    "Volumes",
]
