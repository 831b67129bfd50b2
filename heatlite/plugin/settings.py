"""The operator's options for appliances: the servers that implement AWS's load balancer and database."""

from dataclasses import dataclass

from heatlite.option import option


@dataclass(frozen=True)
class ApplianceSettings:
    """The image, flavor and key pair of the servers that appliance types create."""

    image: str = option(
        "heatlite-appliance",
        "Image for AWS::ElasticLoadBalancing::LoadBalancer and AWS::RDS::DBInstance: a current "
        "Debian or Ubuntu with cloud-init.",
    )
    balancer_flavor: str = option("m1.small", "Flavor of a load balancer's server.")
    key_name: str = option("", "Key pair for servers whose template names none. May be empty.")
