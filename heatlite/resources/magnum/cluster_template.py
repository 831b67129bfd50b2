"""The resource type OS::Magnum::ClusterTemplate, the settings from which clusters are built."""

from typing import Any

from heatlite.plugin import InvalidValue, RestResource, Schema, is_known, prop
from heatlite.plugin.collections import Flavors, Images, KeyPairs, Networks, Subnets
from heatlite.resources.magnum.api import ClusterTemplates


class ClusterTemplate(RestResource):
    """The settings from which clusters are built. `OS::Magnum::BayModel` is its former name.

    A change of any property but `public` replaces the template and its clusters, which erases their
    data.
    """

    collection = ClusterTemplates
    renamed = {
        name: f"{name}_id"
        for name in ("image", "flavor", "master_flavor", "keypair", "external_network")
    }

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None)
        coe: str = prop("The container engine.", choices=("kubernetes", "swarm", "mesos"))
        image: str = prop("The image of the nodes.", refers=Images)
        flavor: str | None = prop("The workers' flavor.", default=None, refers=Flavors)
        master_flavor: str | None = prop("The masters' flavor.", default=None, refers=Flavors)
        keypair: str | None = prop("The key pair of the nodes.", default=None, refers=KeyPairs)
        server_type: str = prop("Virtual or bare metal nodes.", default="vm", choices=("vm", "bm"))
        external_network: str = prop("The network that leads outside.", refers=Networks)
        fixed_network: str | None = prop("The nodes' network.", default=None, refers=Networks)
        fixed_subnet: str | None = prop("The nodes' subnet.", default=None, refers=Subnets)
        dns_nameserver: str | None = prop("Their name server.", default=None, constraint="ip_addr")
        network_driver: str | None = prop("The containers' network driver.", default=None)
        volume_driver: str | None = prop(
            "The containers' volume driver.", default=None, choices=("cinder", "rexray")
        )
        docker_volume_size: int | None = prop("GiB for containers on a node.", default=None, min=1)
        docker_storage_driver: str = prop(
            "How containers are stored. devicemapper needs a docker_volume_size of at least 3.",
            default="devicemapper",
            choices=("devicemapper", "overlay"),
        )
        http_proxy: str | None = prop("The nodes' proxy for HTTP.", default=None)
        https_proxy: str | None = prop("The nodes' proxy for HTTPS.", default=None)
        no_proxy: str | None = prop("Hosts that need no proxy, with commas between.", default=None)
        labels: dict[str, Any] | None = prop("Settings for Magnum's driver.", default=None)
        tls_disabled: bool = prop("Whether a cluster's API does without TLS.", default=False)
        public: bool = prop("Whether every project may use it.", default=False, update=True)
        registry_enabled: bool = prop("Whether a cluster has an image registry.", default=False)
        master_lb_enabled: bool = prop("Whether masters are behind a load balancer.", default=True)
        floating_ip_enabled: bool = prop("Whether nodes have floating IPs.", default=True)

    def validate(self) -> None:
        coe, driver = self.props.coe, self.props.volume_driver
        fitting = "cinder" if coe == "kubernetes" else "rexray"
        if is_known([coe, driver]) and driver not in (None, fitting):
            raise InvalidValue(f"the volume driver for {coe} is {fitting}", "volume_driver")
