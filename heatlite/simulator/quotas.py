"""The simulated quota APIs of Nova, Cinder, Neutron and Octavia.

The quotas that an administrator sets are stored and shown, but not enforced. Only `Knobs.quotas` is
enforced, and these APIs show it as the defaults.
"""

from heatlite.simulator import balancer, compute, network, volume
from heatlite.simulator.api import Api, Refusal, Reply, Request, checked
from heatlite.simulator.state import CloudState, Document


def _declare(api: Api, path: str, key: str, defaults_at: str, names: str, force: str = "") -> None:
    """Declare the quota routes of one service.

    `force` is the field that lets a limit be below what is in use, if the service has one.
    """
    kind = f"{api.name}_quotas"

    @api.route("GET", f"{path}/{{project}}/{defaults_at}")
    def defaults(cloud: CloudState, request: Request, project: str) -> Document:
        return {key: {name: cloud.limit(name) for name in names.split()}}

    @api.route("GET", f"{path}/{{project}}")
    def show(cloud: CloudState, request: Request, project: str) -> Document:
        if api is compute.API and not cloud.get("projects", project):
            raise Refusal(400, f"Project ID {project} is not a valid project.")
        own = (cloud.get(kind, project) or {}).get("limits", {})
        return {key: defaults(cloud, request, project)[key] | own}

    @api.route("PUT", f"{path}/{{project}}")
    def update(cloud: CloudState, request: Request, project: str) -> Document:
        given = dict(checked(request, key, "", f"{names} {force}", wording=api.wording))
        if not given.pop(force, False) and project == cloud.project_id and api is not balancer.API:
            for name in (name for name in given if 0 <= given[name] < cloud.used(name)):
                raise Refusal(400, f"Quota limit {given[name]} for {name} is below what is in use.")
        stored = cloud.get(kind, project) or cloud.add(kind, {"id": project, "limits": {}})
        stored["limits"] |= given
        return show(cloud, request, project)

    @api.route("DELETE", f"{path}/{{project}}")
    def reset(cloud: CloudState, request: Request, project: str) -> Reply:
        if stored := cloud.get(kind, project):
            cloud.remove(stored)
        return Reply(202)


_declare(
    compute.API,
    "/os-quota-sets",
    "quota_set",
    "defaults",
    """instances cores ram key_pairs metadata_items server_groups server_group_members
    injected_files injected_file_content_bytes injected_file_path_bytes
    fixed_ips floating_ips security_groups security_group_rules""",
    "force",
)
_declare(
    volume.API,
    "/os-quota-sets",
    "quota_set",
    "defaults",
    "volumes snapshots gigabytes backups backup_gigabytes per_volume_gigabytes groups",
)
_declare(
    network.API,
    "/quotas",
    "quota",
    "default",
    """network subnet subnetpool port router floatingip security_group security_group_rule
    rbac_policy trunk""",
    "force",
)
_declare(
    balancer.API,
    "/lbaas/quotas",
    "quota",
    "default",
    "loadbalancer listener pool member healthmonitor l7policy l7rule",
)
