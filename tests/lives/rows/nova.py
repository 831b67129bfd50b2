import base64

from tests.lives.case import Life

_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()


def _calling(method, path, body=None):
    return lambda lab, id: lab.cloud.compute.request(method, path.format(id), body)


LIVES = {
    "key_pair": Life(
        "OS::Nova::KeyPair",
        {"name": "heatlite-life key", "public_key": _KEY},
        replace={"public_key": None, "save_private_key": True},
        drift=_calling("DELETE", "/os-keypairs/{}"),
        attributes={"public_key": _KEY, "private_key": ""},
    ),
    "server_group": Life(
        "OS::Nova::ServerGroup",
        {"name": "heatlite-life", "rules": {"max_server_per_host": 2}},
        replace={"policies": ["soft-affinity"], "rules": None},
        drift=_calling("DELETE", "/os-server-groups/{}"),
    ),
    "host_aggregate": Life(
        "OS::Nova::HostAggregate",
        {"name": "heatlite-life", "availability_zone": "heatlite-life", "metadata": {"a": 1}},
        update={
            "name": "heatlite-life-2",
            "availability_zone": "heatlite-z",
            "metadata": {"b": "2"},
        },
        drift=_calling(
            "POST", "/os-aggregates/{}/action", {"set_metadata": {"metadata": {"c": "3"}}}
        ),
        admin=True,
    ),
}
