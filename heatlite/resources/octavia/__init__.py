"""Load balancers. They need Octavia's API 2.5 (Stein) or later.

The same names under `OS::Neutron::LBaaS` mean these types, and the constraints `neutron.lbaas.*`
ask Octavia.

Octavia takes one change at a time to a balancer and all that is on it. Resources on the same
balancer therefore take turns, across groups and nested stacks, and need no `depends_on`. Twenty
members take twenty times as long as one. While another client keeps a balancer busy, heatlite waits
until the stack's timeout.

Nothing can be changed on a balancer in status `ERROR`, or deleted from it. Have an operator fail it
over, or run `openstack loadbalancer delete --cascade ID`, and then repeat the command. `check`
fails for an object in `ERROR`, but not for a member that only fails its health checks. Suspending a
stack leaves its balancers running.

Where a replacement cannot exist beside the old object, the old one is deleted first, which
interrupts traffic, and a rollback makes it again under a new id. The plan is refused if the old one
is retained.

Every property that an update can change is compared for drift, even if the template leaves it out.
An update keeps the entries that others added to `allowed_cidrs`, `sni_container_refs` or a member's
`tags`, and `apply --repair` asks before it removes them. heatlite marks each object with tags that
begin with `heatlite`, which no attribute shows. An empty name, as in `subnet: ""`, counts as not
given.
"""
