from tests.lives.case import Life

LIVES = {
    "volume": Life(
        "OS::Cinder::Volume",
        {"size": 1, "name": "first"},
        update={"name": "second"},
        drift=lambda lab, id: lab.cloud.storage.client.volumes.update(id, name="other"),
        attributes={"display_name": "first"},
    ),
}
