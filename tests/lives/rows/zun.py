from tests.lives.case import Life, ref, resource

DEFAULT = "Zun cannot take a limit away"

LIVES = {
    "container": Life(
        "OS::Zun::Container",
        {
            "image": "nginx",
            "name": "web",
            "command": "nginx -g 'daemon off;'",
            "restart_policy": "on-failure:3",
            "cpu": 1,
            "memory": 256,
            "networks": [{"port": ref("port")}],
            "mounts": [{"mount_path": "/data", "volume_id": ref("data")}],
            "security_groups": ["default"],
        },
        ground={
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.74.0.0/24"),
            "port": resource("OS::Neutron::Port", network="private"),
            "data": resource("OS::Cinder::Volume", size=1),
        },
        update={"cpu": 0.5, "networks": [{"network": ref("net"), "fixed_ip": "10.74.0.9"}]},
        replace={"image": "httpd"},
        attributes={"name": "web"},
        vary={"cpu": 2, "memory": 1024, "networks": [{"network": ref("net")}]},
        excused={
            "take-out cpu": DEFAULT,
            "take-out memory": DEFAULT,
            "spelling mounts": "a volume is given by its id",
        },
        simulator_only="it needs a host that runs containers",
        crashes=False,
    ),
}
