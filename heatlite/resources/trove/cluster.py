"""The resource type OS::Trove::Cluster, a cluster of database instances."""

from heatlite.plugin import Schema, field_attribute, find_id, prop
from heatlite.resources.trove.api import Clusters, Flavors
from heatlite.resources.trove.base import Nic, TroveResource
from heatlite.scheduler import Task


class _Member(Schema):
    """An entry of a cluster's `instances`."""

    flavor: str = prop("Its flavor.", refers=Flavors)
    volume_size: int = prop("Its volume's size in GiB.", min=1, max=150)
    networks: list[Nic] = prop("The one network that it is on.", default=[], max=1)
    availability_zone: str | None = prop("Its availability zone.", default=None)


class Cluster(TroveResource):
    """A cluster of database instances. Deleting it erases their data.

    This type has been tested on the simulator only.
    """

    collection = Clusters

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None, max=255)
        datastore_type: str = prop("The kind of database, such as mariadb.", max=255)
        datastore_version: str = prop("The version of that.", max=255)
        instances: list[_Member] = prop("Its instances.")

    ip = field_attribute("ip", "list", "The addresses at which it is reached.")
    instances = field_attribute(
        "instances", "list", "Its instances' ids.", convert=lambda some: [x["id"] for x in some]
    )

    def handle_create(self) -> Task:
        props, members = self.props, []
        for one in props.instances:
            flavor, size = find_id(self, Flavors, one.flavor), {"size": one.volume_size}
            place = {"nics": self.nics(one.networks), "availability_zone": one.availability_zone}
            members.append({"flavorRef": flavor, "volume": size})
            members[-1] |= {key: value for key, value in place.items() if value}
        datastore = {"type": props.datastore_type, "version": props.datastore_version}
        fields = self.fields(["name"]) | {"datastore": datastore, "instances": members}
        return self.create_object(fields)
