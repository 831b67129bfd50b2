"""Templates with a load balancer or a database, and what their servers are given."""

import base64

import yaml

from tests.integration.resources.heat_base import resource


def listener(port=80, member_port=8080, protocol="HTTP"):
    return {"LoadBalancerPort": port, "InstancePort": member_port, "Protocol": protocol}


def health_check(target, **changes):
    numbers = {"Interval": 1, "Timeout": 1, "HealthyThreshold": 1, "UnhealthyThreshold": 1}
    return {"Target": target, **numbers, **changes}


def balancer(**properties):
    defaults = {"AvailabilityZones": ["nova"], "Listeners": [listener()]}
    return resource("AWS::ElasticLoadBalancing::LoadBalancer", **defaults | properties)


def database(**properties):
    defaults = {
        "Engine": "MySQL",
        "DBName": "shop",
        "MasterUsername": "owner",
        "MasterUserPassword": "first-password",
        "DBInstanceClass": "db.m1.tiny",
        "AllocatedStorage": "1",
    }
    return resource("AWS::RDS::DBInstance", **defaults | properties)


def server_of(lab, name):
    return lab.simulator.inventory()["servers"][lab.resources()[f"{name}.server"].physical_id]


def guest_files(server):
    """What cloud-init would write, by the last part of each path."""
    config = yaml.safe_load(base64.b64decode(server["user_data"]))
    return {one["path"].rpartition("/")[2]: one["content"] for one in config["write_files"]}
