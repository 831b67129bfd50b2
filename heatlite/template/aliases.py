"""Built-in aliases for resource types, such as `OS::Quantum::*` for `OS::Neutron::*`.

They keep old templates working, with no entry in the `resource_registry`.
"""

#: By the start of a name, what stands in its place.
_ALIASES = {
    "OS::Ceilometer::": "OS::Aodh::",
    "OS::Magnum::BayModel": "OS::Magnum::ClusterTemplate",
    "OS::Metering::Alarm": "OS::Aodh::Alarm",
    "OS::Neutron::LBaaS::": "OS::Octavia::",
    "OS::Quantum::": "OS::Neutron::",
}


def real_name(name: str) -> str:
    """Return the type that an alias stands for, or the name itself if it is no alias."""
    for alias, real in _ALIASES.items():
        if name.startswith(alias):
            return real + name.removeprefix(alias)
    return name
