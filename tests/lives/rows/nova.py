import base64

from heatlite.scheduler import TaskRunner
from tests.lives.case import ADDRESS, Life, Like, ref, resource

_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()


def _calling(method, path, body=None):
    return lambda lab, id: lab.cloud.compute.request(method, path.format(id), body)


def _attach_interface(lab, server_id):
    network_id = lab.cloud.network.networks.find("private")["id"]
    lab.cloud.compute.client.servers.interface_attach(server_id, None, network_id, None)


def _detach_volume(lab, server_id):
    (volume,) = lab.cloud.compute.servers.get(server_id)["os-extended-volumes:volumes_attached"]
    lab.cloud.compute.client.volumes.delete_server_volume(server_id, volume["id"])
    volumes = lab.cloud.storage.volumes
    TaskRunner(volumes.until, volume["id"], lambda one: one["status"] == "available")()


def _rebuild(lab, server_id):
    cloud = lab.cloud
    cloud.compute.client.servers.rebuild(server_id, cloud.images.find(_NAMED)["id"])


def _not_in_nova(*names):
    return {f"drift {name}": "Nova does not store it, or does not show it" for name in names}


_NAMED = "heatlite-life-nova"
_GROUND = {
    "key": resource("OS::Nova::KeyPair", name=_NAMED, public_key=_KEY),
    "group": resource("OS::Neutron::SecurityGroup", name=_NAMED),
    "other": resource("OS::Neutron::SecurityGroup", name=f"{_NAMED}-2"),
    "port": resource("OS::Neutron::Port", name=_NAMED, network="private"),
    "disk": resource("OS::Cinder::Volume", name=_NAMED, size=1),
}
_SERVER = {"image": "cirros", "flavor": "m1.nano", "networks": [{"network": "private"}]}
_INSTANCE = {"ImageId": "cirros", "InstanceType": "m1.nano"}
_IMAGE = {"disk_format": "raw", "container_format": "bare", "location": "http://127.0.0.1/disk"}
_WITH_IMAGE = {
    "ground": {"image": resource("OS::Glance::WebImage", name=_NAMED, **_IMAGE)},
    "crashes": False,
    "simulator_only": "it needs a second image",
}
_MOUNTS = [{"VolumeId": ref("disk"), "Device": "/dev/vdb"}]
_NAME_IS_ID = "a key pair's name is its id"
_NO_SNAPSHOT = {"spelling BlockDeviceMappings": "no type makes a snapshot that it could name"}

LIVES = {
    "server": Life(
        "OS::Nova::Server",
        _SERVER,
        update={"tags": ["a"]},
        ground=_GROUND,
        crashes=False,
        drift=_calling("POST", "/servers/{}/metadata", {"metadata": {"theirs": "1"}}),
        vary={
            "flavor": "m1.micro",
            "metadata": {"a": 1},
            "tags": ["a"],
            "networks": [{"network": "private"}, {"subnet": "private-subnet"}],
            "security_groups": [ref("group")],
            "block_device_mapping": [{"device_name": "vdb", "volume_id": ref("disk")}],
            "block_device_mapping_v2": [
                {"image": "cirros", "volume_size": 1, "delete_on_termination": True}
            ],
            "admin_pass": "heatlite-s3cret",
            "user_data": "#cloud-config",
            "image_update_policy": "REPLACE",
            "flavor_update_policy": "REPLACE",
            "user_data_update_policy": "IGNORE",
            "software_config_transport": "POLL_SERVER_HEAT",
            "deployment_swift_data": {"container": _NAMED},
        },
        alongside={"block_device_mapping_v2": {"image": None}},
        behind={"networks": _attach_interface},
        excused={
            **_not_in_nova("admin_pass", "user_data", "software_config_transport"),
            **_not_in_nova("image_update_policy", "flavor_update_policy"),
            **_not_in_nova("user_data_update_policy", "deployment_swift_data"),
            "spelling key_name": _NAME_IS_ID,
        },
        attributes={"name": Like("test-subject-.+"), "tags": []},
    ),
    "rebuilt_server": Life(
        "OS::Nova::Server",
        _SERVER,
        vary={"image": ref("image")},
        excused={"take-out image": "a server then needs a volume to boot from, which replaces it"},
        **_WITH_IMAGE,
        attributes={"first_address": ADDRESS},
    ),
    "rebuilt_instance": Life(
        "AWS::EC2::Instance",
        _INSTANCE,
        vary={"ImageId": ref("image")},
        behind={"ImageId": _rebuild},
        **_WITH_IMAGE,
        attributes={"AvailabilityZone": "nova", "PrivateIp": ADDRESS},
    ),
    "instance": Life(
        "AWS::EC2::Instance",
        {**_INSTANCE, "SubnetId": "private-subnet"},
        update={"Tags": [{"Key": "a", "Value": "1"}]},
        ground=_GROUND,
        crashes=False,
        vary={
            "InstanceType": "m1.micro",
            "Tags": [{"Key": "a", "Value": "1"}],
            "SubnetId": "private-subnet",
            "NetworkInterfaces": [ref("port")],
            "SecurityGroups": [ref("group")],
            "SecurityGroupIds": [ref("other")],
            "Volumes": _MOUNTS,
        },
        alongside={
            "NetworkInterfaces": {"SubnetId": None, "NetworkInterfaces": [ref("port")]},
            "Volumes": {"Volumes": _MOUNTS},
            "SecurityGroupIds": {"SecurityGroupIds": [ref("group")]},
        },
        behind={
            **dict.fromkeys(("SubnetId", "NetworkInterfaces"), _attach_interface),
            "Volumes": _detach_volume,
        },
        excused={
            "spelling KeyName": _NAME_IS_ID,
            **_NO_SNAPSHOT,
        },
        attributes={"AvailabilityZone": "nova", "PrivateIp": ADDRESS},
    ),
    "launch_configuration": Life(
        "AWS::AutoScaling::LaunchConfiguration",
        _INSTANCE,
        replace={"InstanceType": "m1.micro"},
        ground={"model": resource("OS::Nova::Server", name=_NAMED, **_SERVER)},
        crashes=False,
        vary={"InstanceId": ref("model"), "SecurityGroups": ["default"]},
        excused={"spelling KeyName": _NAME_IS_ID, **_NO_SNAPSHOT},
    ),
    "key_pair": Life(
        "OS::Nova::KeyPair",
        {"name": "heatlite-life key", "public_key": _KEY},
        replace={"public_key": None, "save_private_key": True},
        drift=_calling("DELETE", "/os-keypairs/{}"),
        attributes={"public_key": _KEY, "private_key": ""},
    ),
    "anothers_key_pair": Life(
        "OS::Nova::KeyPair",
        {"name": _NAMED, "public_key": _KEY, "user": ref("user")},
        ground={"user": resource("OS::Keystone::User", name=_NAMED)},
        vary={"user": ref("user")},
        crashes=False,
        admin=True,
        attributes={"public_key": Like("ssh-ed25519 .+"), "private_key": ""},
    ),
    "server_group": Life(
        "OS::Nova::ServerGroup",
        {"name": "heatlite-life", "rules": {"max_server_per_host": 2}},
        replace={"policies": ["soft-affinity"], "rules": None},
        drift=_calling("DELETE", "/os-server-groups/{}"),
        shown={"rules": {"max_server_per_host": 2}},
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
        vary={"availability_zone": "heatlite-y", "metadata": {"c": 3}},
        excused={"take-out availability_zone": "Nova cannot take a zone away"},
        admin=True,
        shown={"availability_zone": "heatlite-life"},
    ),
    "host_aggregate_with_hosts": Life(
        "OS::Nova::HostAggregate",
        {"name": "heatlite-life"},
        update={"hosts": ["compute1"]},
        vary={"hosts": ["compute1"]},
        excused={"spelling hosts": "a host's name is its id"},
        admin=True,
        simulator_only="it names a compute host",
        shown={"name": "heatlite-life", "hosts": []},
    ),
}
