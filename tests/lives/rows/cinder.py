from tests.lives.case import Life, ref, resource

LIVES = {
    "volume": Life(
        "OS::Cinder::Volume",
        {"size": 1, "name": "first"},
        update={"name": "second"},
        drift=lambda lab, id: lab.cloud.storage.client.volumes.update(id, name="other"),
        attributes={"display_name": "first"},
    ),
    "volume_type": Life(
        "OS::Cinder::VolumeType",
        {"name": "heatlite-life", "description": "first", "metadata": {"a": 1}, "is_public": False},
        ground={"project": resource("OS::Keystone::Project")},
        update={"description": None, "metadata": {"b:c": "2"}, "projects": [ref("project")]},
        drift=lambda lab, id: lab.cloud.storage.client.volume_types.get(id).set_keys({"d": "3"}),
        admin=True,
    ),
    "encrypted_volume_type": Life(
        "OS::Cinder::EncryptedVolumeType",
        {"volume_type": ref("one"), "provider": "luks", "cipher": "aes-xts-plain64"},
        ground={
            name: resource("OS::Cinder::VolumeType", name=f"heatlite-life-{name}", is_public=False)
            for name in ("one", "two")
        },
        update={"cipher": None, "key_size": 256},
        replace={"volume_type": "heatlite-life-two"},
        drift=lambda lab, id: lab.cloud.storage.client.volume_encryption_types.update(
            id, {"key_size": 128}
        ),
        admin=True,
    ),
}
