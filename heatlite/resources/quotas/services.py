"""The resource types OS::Nova::Quota, OS::Cinder::Quota, OS::Neutron::Quota and OS::Octavia::Quota."""

from typing import Any

from heatlite.plugin import CloudError, NotFound
from heatlite.plugin.collections import Projects
from heatlite.resources.quotas.base import Limits, Quota, QuotaSets, limit

_NEUTRONS = "it has no effect where Neutron runs the networks: use OS::Neutron::Quota"
_INJECTION = "Nova has deprecated injected files"


class NovaQuotas(QuotaSets):
    """Nova's quotas, read without a microversion, since later ones refuse the older limits."""

    service, path, key, defaults_at = "compute", "/os-quota-sets", "quota_set", "defaults"
    # A delete would take the quotas of the project's users too.
    can_force, can_reset = True, False

    def fetch(self, object_id: str) -> dict[str, Any]:
        try:
            return super().fetch(object_id)
        except CloudError as error:
            if error.status == 400 and not self.cloud.collection(Projects).get(object_id):
                raise NotFound(f"there is no project {object_id}") from None
            raise


class CinderQuotas(QuotaSets):
    service, path, key, defaults_at = "block-storage", "/os-quota-sets", "quota_set", "defaults"


class NeutronQuotas(QuotaSets):
    service, path, key, can_force = "network", "/v2.0/quotas", "quota", True


class OctaviaQuotas(QuotaSets):
    service, path, key = "load-balancer", "/v2/lbaas/quotas", "quota"

    def fetch(self, object_id: str) -> dict[str, Any]:
        """Return the limits, without the former names of two, which an update would not change."""
        found = super().fetch(object_id)
        return {k: v for k, v in found.items() if k not in ("load_balancer", "health_monitor")}


class NovaQuota(Quota):
    """A project's limits in Nova."""

    sets = NovaQuotas

    class Properties(Limits):
        instances: int | None = limit("servers")
        cores: int | None = limit("virtual CPUs")
        ram: int | None = limit("MiB of memory")
        key_pairs: int | None = limit("key pairs of a user")
        metadata_items: int | None = limit("metadata keys of a server")
        server_groups: int | None = limit("server groups")
        server_group_members: int | None = limit("servers in a group")
        injected_files: int | None = limit("injected files", deprecated=_INJECTION)
        injected_file_content_bytes: int | None = limit("bytes in one", deprecated=_INJECTION)
        injected_file_path_bytes: int | None = limit("bytes in its path", deprecated=_INJECTION)
        fixed_ips: int | None = limit("fixed IPs", deprecated=_NEUTRONS)
        floating_ips: int | None = limit("floating IPs", deprecated=_NEUTRONS)
        security_groups: int | None = limit("security groups", deprecated=_NEUTRONS)
        security_group_rules: int | None = limit("rules in a group", deprecated=_NEUTRONS)


class CinderQuota(Quota):
    """A project's limits in Cinder.

    Cinder takes no limit below what is in use, so a delete that would restore one fails until the
    project uses less.
    """

    sets = CinderQuotas

    class Properties(Limits):
        volumes: int | None = limit("volumes")
        snapshots: int | None = limit("snapshots")
        gigabytes: int | None = limit("GiB of volumes and snapshots")
        backups: int | None = limit("backups")
        backup_gigabytes: int | None = limit("GiB of backups")


class NeutronQuota(Quota):
    """A project's limits in Neutron."""

    sets = NeutronQuotas
    extension = "quotas"

    class Properties(Limits):
        network: int | None = limit("networks")
        subnet: int | None = limit("subnets")
        subnetpool: int | None = limit("subnet pools")
        port: int | None = limit("ports")
        router: int | None = limit("routers")
        floatingip: int | None = limit("floating IPs")
        security_group: int | None = limit("security groups")
        security_group_rule: int | None = limit("security group rules")
        rbac_policy: int | None = limit("RBAC policies")


class OctaviaQuota(Quota):
    """A project's limits in Octavia."""

    sets = OctaviaQuotas

    class Properties(Limits):
        loadbalancer: int | None = limit("load balancers")
        listener: int | None = limit("listeners")
        pool: int | None = limit("pools")
        member: int | None = limit("pool members")
        healthmonitor: int | None = limit("health monitors")
