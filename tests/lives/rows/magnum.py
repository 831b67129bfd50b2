import os

from tests.lives.case import Life, ref, resource

_TEMPLATE = {
    "coe": "kubernetes",
    # A real Magnum needs an image for which it has a driver.
    "image": "fedora-coreos" if os.environ.get("HEATLITE_TEST_CLOUD") else "cirros",
    "external_network": "public",
    "flavor": "m1.small",
    "master_flavor": "m1.small",
    "docker_storage_driver": "overlay",
}
_KEY = {"key": resource("OS::Nova::KeyPair", name="heatlite-magnum")}
_ONLY_BUILT = "it matters only while the cluster is built"

LIVES = {
    "cluster_template": Life(
        "OS::Magnum::ClusterTemplate",
        _TEMPLATE
        | {"keypair": ref("key"), "fixed_network": ref("net"), "fixed_subnet": ref("subnet")},
        update={"public": True},
        replace={"labels": {"a": "b"}},
        ground={
            **_KEY,
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
        },
        admin=True,
        crashes=False,
        shown={"coe": "kubernetes"},
    ),
    "cluster": Life(
        "OS::Magnum::Cluster",
        {"cluster_template": ref("template"), "keypair": ref("key")},
        update={"node_count": 2, "create_timeout": 30},
        replace={"name": "heatlite-cluster"},
        ground={**_KEY, "template": resource("OS::Magnum::ClusterTemplate", **_TEMPLATE)},
        attributes={"status": "CREATE_COMPLETE", "node_count": 1},
        vary={"node_count": 3},
        excused={
            "drift master_count": "few of Magnum's drivers can change it",
            **{
                f"take-out {x}": "it shows as UPDATE_COMPLETE"
                for x in ("node_count", "master_count")
            },
            **{
                f"{guarantee} {name}": _ONLY_BUILT
                for guarantee in ("drift", "take-out")
                for name in ("create_timeout", "discovery_url")
            },
        },
        crashes=False,
    ),
}
