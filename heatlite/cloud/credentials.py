"""Loads a cloud's address and login from `clouds.yaml` or the `OS_*` variables."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from heatlite.errors import Refused, nearest

SERVICE_NAMES = {
    "compute": "Nova",
    "block-storage": "Cinder",
    "network": "Neutron",
    "image": "Glance",
    "identity": "Keystone",
    "load-balancer": "Octavia",
    "object-store": "Swift",
    "alarm": "Aodh",
    "dns": "Designate",
    "key-manager": "Barbican",
    "shared-file-system": "Manila",
    "baremetal": "Ironic",
    "container": "Zun",
    "orchestration": "Heat",
    "container-infrastructure-management": "Magnum",
    "database": "Trove",
    "message": "Zaqar",
    "reservation": "Blazar",
    "workflow": "Mistral",
}


@dataclass(frozen=True)
class Credentials:
    """How to log in to a cloud.

    `auth` is a keystoneauth plugin. `transport`, a `requests` adapter, replaces the network.
    """

    name: str
    auth: Any
    region: str | None = None
    interface: str | list[str] = "public"
    verify: bool | str = True
    cert: Any = None
    endpoints: Mapping[str, str] = field(default_factory=dict)
    transport: Any = None


def names_cloud(name: str | None) -> bool:
    """Whether `name` or the `OS_*` variables say which cloud to use."""
    return bool(name or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL"))


def load_credentials(name: str | None) -> Credentials:
    """The cloud of that name in `clouds.yaml`, or else what the `OS_*` variables say."""
    name = name or os.environ.get("OS_CLOUD")
    if not names_cloud(name):
        raise Refused(
            "this stack needs a cloud: give --os-cloud NAME, set the OS_* variables, "
            "or try it with --simulate"
        )
    from openstack.config import OpenStackConfig

    label = f"the settings of cloud {name!r}" if name else "the OS_* variables"
    try:
        _parse_config_file()
        config = OpenStackConfig()
        known = [cloud for cloud in config.get_cloud_names() if cloud != "defaults"]
        if name and name not in known:
            where = config.config_filename or "any clouds.yaml"
            raise Refused(f"there is no cloud {name!r} in {where}{nearest(name, known)}")
        with warnings.catch_warnings():
            # The SDK warns of its own defaults for metrics, which are not used here.
            warnings.filterwarnings("ignore", message="Support for InfluxDB")
            region = config.get_one(name)
    except Refused:
        raise
    except Exception as error:
        # A YAML error quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        cause = f"{mark.name}:{mark.line + 1}: not valid YAML" if mark else error
        raise Refused(f"cannot use {label}: {cause}") from None
    verify, cert = region.get_requests_verify_args()
    for path in (verify, *(cert if isinstance(cert, tuple) else [cert])):
        if isinstance(path, str) and not os.path.exists(path):
            raise Refused(f"cannot use {label}: there is no file {path}")
    if region.config["auth_type"].endswith("password") and "password" not in region.config["auth"]:
        raise Refused(f"cannot use {label}: there is no password")
    if not hasattr(region.get_auth(), "get_access"):
        raise Refused(f"cannot use {label}: its auth_type must log in to Keystone")
    overrides = {service: region.get_endpoint(service) for service in SERVICE_NAMES}
    return Credentials(
        name or region.config["auth"].get("auth_url", ""),
        region.get_auth(),
        region.get_region_name() or None,
        region.get_interface() or "public",
        True if verify is None else verify,
        cert,
        {service: url for service, url in overrides.items() if url},
    )


def _parse_config_file() -> None:
    """Raise if `clouds.yaml` is not valid YAML.

    The SDK would skip the file, and might then find another cloud of the same name.
    """
    import yaml
    from openstack.config.loader import CONFIG_FILES

    paths = (os.environ.get("OS_CLIENT_CONFIG_FILE", ""), *CONFIG_FILES)
    path = next((path for path in paths if os.access(path, os.R_OK)), None)
    if path is not None and not path.endswith(".json"):
        with open(path, "rb") as file:
            yaml.safe_load(file)


def simulated(config: Mapping[str, Any], transport: Any) -> Credentials:
    """Return credentials for a simulator in this process. `config` is its `clouds.yaml` entry."""
    from keystoneauth1.identity import v3

    login = v3.OidcAccessToken if config.get("auth_type") == "v3oidcaccesstoken" else v3.Password
    auth = login(**config["auth"])
    return Credentials("simulated", auth, config.get("region_name"), transport=transport)
