"""The options of the group `[stack_domain]`: the Keystone domain in which the service creates users
for the agents on servers.
"""

from dataclasses import dataclass

from heatlite.option import option


@dataclass(frozen=True)
class StackDomainSettings:
    """The Keystone domain for guests' users, and the login of its administrator."""

    stack_user_domain_name: str = option(
        "",
        "The Keystone domain for guests' users. Only POLL_SERVER_HEAT, HEAT_SIGNAL and the Zaqar "
        "transports need it.",
    )
    stack_domain_admin: str = option("", "A user of that domain who administers it.")
    stack_domain_admin_password: str = option("", "That user's password.", secret=True)
    guest_auth_url: str = option("", "Keystone, as guests reach it. If empty, as in [trustee].")
    heat_stack_user_role: str = option("heat_stack_user", "The role that guests' users are given.")
