"""Networks, routers, ports, floating IPs and security groups, and Neutron's extensions.

Many types need an extension of Neutron, and a plan refuses them on a cloud that lacks it. Each
`OS::Quantum::*` name means the `OS::Neutron::*` type, and a former property name such as
`network_id` means the current one. Going from old names to new ones changes nothing.

Most waits need no `depends_on`. A port, a server or a router's gateway waits for the subnets and
segments of its network. Routes, floating IPs, port forwardings and VPN services wait for router
interfaces and gateways. This holds across nested stacks, and in reverse for a delete, provided that
both resources name the network in the same way: by `get_resource`, by name or by id. A wait that
would make a cycle is dropped.

A property that is not set is not sent, and removing one gives the value that a new object would
have. The entries of `value_specs` are sent as further fields, override the properties, and count
for drift. Removing an entry restores the property's value or Neutron's default. If only a create
can give that default, as with `provider:network_type` or `ha`, the plan replaces the resource;
through Heat's API the field stays as it is. A change of `availability_zone_hints` always replaces
the resource.

An update keeps the tags, rules, routes, sub-ports, security groups and address pairs that others
added. `drift` reports them, and `apply --repair` asks before it removes them. A network, port,
router, floating IP or trunk in `ERROR` fails `check`, and the next `apply` replaces it.

Neutron refuses duplicates of a subnet's range, a rule, a segment, an RBAC policy, a port forwarding
and the parts of a service chain. A replacement that would be a duplicate deletes the old object
first, and a rollback makes it again under a new id. The plan is refused if the old object is
retained or in use. A resource that you rename counts as a new one, so give `--moves`.

A conflict (409) is retried for half a minute, and a full quota fails at once. If a delete is still
blocked then, the error names the ports or floating IPs in the way.

heatlite's marker is an object's description, or among its tags if the template gives a description.
Attributes do not show it. Objects that can carry no marker, such as QoS rules and VPN policies, are
recognised after a lost reply by their fields and by being new.
"""
