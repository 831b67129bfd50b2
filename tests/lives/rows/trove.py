from tests.lives.case import UUID, Life, Like

_NETWORKS = [{"network": "private"}]
_CLERK = {"name": "clerk", "password": "first_word", "databases": ["shop"]}

LIVES = {
    "instance": Life(
        "OS::Trove::Instance",
        {
            "datastore_type": "mysql",
            "datastore_version": "8.0",
            "flavor": "m1.small",
            "size": 1,
            "networks": _NETWORKS,
            "databases": [{"name": "shop"}],
            "users": [_CLERK],
        },
        update={
            "name": "heatlite-database",
            "size": 2,
            "databases": [{"name": "shop"}, {"name": "stock"}],
            "users": [
                _CLERK | {"password": "second_word", "databases": ["stock"]},
                {"name": "audit", "host": "10.0.0.5", "password": "other", "databases": ["shop"]},
            ],
        },
        replace={"availability_zone": "nova"},
        vary={
            "flavor": "m1.medium",
            "databases": [{"name": "stock"}],
            "users": [_CLERK | {"name": "audit"}],
        },
        alongside={"databases": {"users": None}},
        excused={"drift size": "a volume cannot shrink", "spelling replica_of": "it needs backups"},
        crashes=False,
        attributes={"href": Like("https?://.+/instances/.+")},
    ),
    "cluster": Life(
        "OS::Trove::Cluster",
        {
            "datastore_type": "mariadb",
            "datastore_version": "10.4",
            "instances": [{"flavor": "m1.small", "volume_size": 1, "networks": _NETWORKS}] * 3,
        },
        replace={"name": "other"},
        simulator_only="a cluster needs guests that really run",
        crashes=False,
        attributes={"instances": [UUID] * 3},
    ),
}
