from tests.lives.case import Life, ref, resource

SERVER = resource(
    "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}]
)
VOLUME = resource("OS::Cinder::Volume", size=1)
STAYS_SHOWN = "Cinder goes on showing `readonly: False` in the metadata"
ONLY_IDS = "as in Heat, it takes only an id"
NOT_IN_A_GROUND = "no type makes a backup; test_volume_updates.py has this"


def _types(row):
    return {
        name: resource("OS::Cinder::VolumeType", name=f"heatlite-{row}-{name}")
        for name in ("one", "two")
    }


LIVES = {
    "volume": Life(
        "OS::Cinder::Volume",
        {"size": 1, "name": "first"},
        update={"name": "second"},
        drift=lambda lab, id: lab.cloud.storage.volumes.update(id, {"name": "other"}),
        attributes={"display_name": "first"},
        vary={"metadata": {"k": "v"}, "image": "cirros", "imageRef": "cirros"},
        excused={
            "drift size": "a volume cannot shrink, so the drift has an obstacle",
            "take-out size": "it may be left out only with a source, and cannot shrink",
            "take-out read_only": STAYS_SHOWN,
            "drift backup_id": "nothing shows which data a volume holds",
            "take-out backup_id": "the data stays",
            "spelling backup_id": NOT_IN_A_GROUND,
            "spelling source_volid": ONLY_IDS,
        },
    ),
    "typed_volume": Life(
        "OS::Cinder::Volume",
        {"size": 1, "volume_type": ref("one")},
        ground=_types("typed"),
        update={"volume_type": ref("two")},
        vary={"volume_type": ref("two")},
        excused={"take-out read_only": STAYS_SHOWN},
        admin=True,
        attributes={"size": "1", "volume_type": "heatlite-typed-one"},
    ),
    "copied_volume": Life(
        "OS::Cinder::Volume",
        {"size": 1},
        vary={"snapshot_id": "then"},
        provided={"volume snapshot": "then"},
        excused={"take-out read_only": STAYS_SHOWN},
        simulator_only="no type makes a snapshot",
        attributes={"size": "1", "status": "available"},
    ),
    "aws_volume": Life(
        "AWS::EC2::Volume",
        {"Size": 1, "AvailabilityZone": "nova", "Tags": [{"Key": "k", "Value": "v"}]},
        excused={"spelling SnapshotId": NOT_IN_A_GROUND},
        shown={"size": 1, "metadata": {"k": "v"}},
    ),
    "volume_attachment": Life(
        "OS::Cinder::VolumeAttachment",
        {"instance_uuid": ref("one"), "volume_id": ref("volume")},
        ground={"one": SERVER, "two": SERVER, "volume": VOLUME},
        update={"instance_uuid": ref("two"), "mountpoint": "/dev/vdc"},
        excused={
            "drift instance_uuid": "a volume that has left the server is a deleted attachment",
            "drift volume_id": "a volume that has left the server is a deleted attachment",
            "drift mountpoint": "the hypervisor is free to choose another device",
            "take-out mountpoint": "the hypervisor is free to choose any device",
            "spelling volume_id": ONLY_IDS,
        },
    ),
    "aws_volume_attachment": Life(
        "AWS::EC2::VolumeAttachment",
        {"InstanceId": ref("server"), "VolumeId": ref("one"), "Device": "/dev/vdb"},
        ground={"server": SERVER, "one": VOLUME},
        excused={"spelling VolumeId": ONLY_IDS},
    ),
    "volume_type": Life(
        "OS::Cinder::VolumeType",
        {"name": "heatlite-life", "description": "first", "metadata": {"a": 1}, "is_public": False},
        ground={"project": resource("OS::Keystone::Project")},
        update={"description": None, "metadata": {"b:c": "2"}, "projects": [ref("project")]},
        drift=lambda lab, id: lab.cloud.storage.client.volume_types.get(id).set_keys({"d": "3"}),
        vary={"metadata": {"a": 2, "b": 3}, "projects": [ref("project")]},
        admin=True,
        shown={"description": "first", "is_public": False},
    ),
    "encrypted_volume_type": Life(
        "OS::Cinder::EncryptedVolumeType",
        {"volume_type": ref("one"), "provider": "luks", "cipher": "aes-xts-plain64"},
        ground=_types("life"),
        update={"cipher": None, "key_size": 256},
        replace={"volume_type": "heatlite-life-two"},
        drift=lambda lab, id: lab.cloud.storage.client.volume_encryption_types.update(
            id, {"key_size": 128}
        ),
        vary={
            "provider": "plain",
            "control_location": "back-end",
            "cipher": "aes-cbc-essiv",
            "key_size": 512,
        },
        admin=True,
        shown={"cipher": "aes-xts-plain64", "provider": "luks"},
    ),
}
