from tests.lives.case import Life

SOME_IMAGE = "11111111-2222-3333-4444-555555555555"

LIVES = {
    "web_image": Life(
        "OS::Glance::WebImage",
        {
            "location": "http://images.invalid/disk",
            "container_format": "bare",
            "disk_format": "raw",
            "os_distro": "debian",
            "extra_properties": {"a/b": 1},
            "tags": ["one"],
        },
        update={
            "os_distro": None,
            "extra_properties": {"c": "2"},
            "visibility": "shared",
            "members": ["1" * 32],
        },
        replace={"min_ram": 64},
        drift=lambda lab, id: lab.cloud.images.update(id, {"c": "3", "visibility": "private"}),
        served="location",
        vary={
            "visibility": "community",
            "members": ["1" * 32],
            "tags": ["two"],
            "architecture": "arm",
            "os_distro": "ubuntu",
            "os_version": "12",
            "kernel_id": SOME_IMAGE,
            "ramdisk_id": SOME_IMAGE,
            "extra_properties": {"c": "2"},
            "owner": "2" * 32,
        },
        alongside={"members": {"visibility": "shared"}},
        excused={f"spelling {name}_id": "it takes only an id" for name in ("kernel", "ramdisk")},
        admin=True,
        shown={"disk_format": "raw", "status": "active", "os_distro": "debian"},
    ),
}
