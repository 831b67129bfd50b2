"""Builds the `Service` object for `heatlite serve` from the configuration file.

This is where its parts are made and connected: the Keystone logins and trusts, the policy, the
registry of resource types, and the stack domain for servers' agents.
"""

from collections.abc import Callable
from typing import Any

from keystoneauth1 import exceptions, loading
from oslo_config import cfg

from heatlite.api.auth.policy import Policy
from heatlite.api.auth.trusts import Trusts
from heatlite.api.guests.stack_domain import StackDomain
from heatlite.api.inputs.definition import DefinitionReader
from heatlite.api.service import Service
from heatlite.cloud.credentials import Credentials
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.store.store import Store

_TOKENS, _TRUSTEE = "keystone_authtoken", "trustee"


def assemble(
    url: str,
    store: Store,
    options: cfg.ConfigOpts,
    settings: Callable[[str], Any],
    transport: Any = None,
) -> Service:
    """Build the service.

    `settings(group)` returns one of heatlite's own option groups, and `options` holds those of its
    libraries. Tests pass a `transport` to replace the network.
    """
    api, limits = settings("api"), settings("limits")
    loading.register_session_conf_options(options, _TRUSTEE)
    for group in (_TOKENS, _TRUSTEE):
        login(options, group)
    tls = options[_TRUSTEE]
    where = Credentials(
        api.region_name or "of the service",
        None,
        api.region_name or None,
        api.interface,
        not tls.insecure and (tls.cafile or True),
        (tls.certfile, tls.keyfile) if tls.keyfile else tls.certfile,
        transport=transport,
    )
    trusts = Trusts(
        store,
        lambda trust_id: login(options, _TRUSTEE, trust_id=trust_id),
        where,
        settings("cloud"),
    )
    guests, auth_url = settings("stack_domain"), login(options, _TRUSTEE).auth_url
    return Service(
        api.public_url.rstrip("/") or url,
        store,
        Policy(options),
        trusts,
        DefinitionReader(limits, settings("fetch"), settings("DEFAULT").environment_dir),
        Registry(appliances=settings("appliances")),
        limits,
        api,
        settings("engine"),
        StackDomain(guests, auth_url, where, settings("cloud"))
        if guests.stack_user_domain_name
        else None,
    )


def login(options: cfg.ConfigOpts, group: str, **scope: Any) -> Any:
    """Return a keystoneauth plugin for the user that an option group names."""
    loading.register_auth_conf_options(options, group)
    try:
        plugin = loading.load_auth_from_conf_options(options, group, **scope)
    except (exceptions.ClientException, cfg.Error) as error:
        # oslo.config's own message would quote a part of a password.
        cause = "write each '$' as '$$'" if isinstance(error, cfg.Error) else error
        raise Refused(f"cannot use the options of [{group}]: {cause}") from None
    if plugin is None:
        raise Refused(
            f"the service needs a Keystone user in [{group}] of its --config-file; "
            "or try it with --simulate"
        )
    return plugin
