import os

from tests.integration.resources.appliance_base import balancer, database, health_check, listener
from tests.lives.case import ADDRESS, Life, Like, ref, resource

VOLUME = resource("OS::Cinder::Volume", size=1)
EMPTY = resource(
    "OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource={"type": "OS::Heat::None"}
)
GROUPS = {"one": EMPTY, "other": EMPTY}
SERVER = {"image": "cirros", "flavor": "m1.nano", "networks": [{"network": "private"}]}
NETWORK = {
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.78.0.0/24"),
    "net": resource("OS::Neutron::Net"),
}
FIREWALL = {"firewall": resource("OS::Neutron::SecurityGroup")}
LAUNCH = resource("AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny")

#: On a real cloud, no service takes the signals of these stacks.
_SIGNAL_URL = None if os.environ.get("HEATLITE_TEST_CLOUD") else Like("http://.+/test/[0-9a-f]{32}")

LIVES = {
    "group": Life(
        "OS::Heat::AutoScalingGroup",
        {"min_size": 0, "max_size": 3, "desired_capacity": 2, "resource": VOLUME},
        update={"desired_capacity": 1, "resource": resource(VOLUME["type"], size=1, name="new")},
        attributes={"current_size": 2},
    ),
    "aws_group": Life(
        "AWS::AutoScaling::AutoScalingGroup",
        {"AvailabilityZones": [], "LaunchConfigurationName": ref("c"), "MinSize": 1, "MaxSize": 1},
        update={"MinSize": 0, "MaxSize": 0},
        resources={"c": LAUNCH},
        attributes={"InstanceList": ADDRESS},
    ),
    "policy": Life(
        "OS::Heat::ScalingPolicy",
        {
            "auto_scaling_group_id": ref("one"),
            "adjustment_type": "exact_capacity",
            "scaling_adjustment": 1,
        },
        update={"scaling_adjustment": 0},
        replace={"auto_scaling_group_id": ref("other")},
        ground=GROUPS,
        attributes={"alarm_url": _SIGNAL_URL, "signal_url": _SIGNAL_URL},
    ),
    "aws_policy": Life(
        "AWS::AutoScaling::ScalingPolicy",
        {
            "AutoScalingGroupName": ref("one"),
            "AdjustmentType": "ExactCapacity",
            "ScalingAdjustment": 1,
        },
        update={"Cooldown": 60},
        replace={"AutoScalingGroupName": ref("other")},
        ground=GROUPS,
        attributes={"AlarmUrl": _SIGNAL_URL},
    ),
    "restarter": Life(
        "OS::Heat::HARestarter",
        {"InstanceId": ref("one")},
        replace={"InstanceId": ref("other")},
        ground=GROUPS,
        attributes={"AlarmUrl": _SIGNAL_URL},
    ),
    "balancer": Life(
        balancer()["type"],
        balancer(SecurityGroups=["default"])["properties"],
        update={"Listeners": [listener(80, 81)]},
        ground={"vm": resource("OS::Nova::Server", **SERVER), **NETWORK, **FIREWALL},
        vary={
            "Listeners": [listener(81)],
            "Instances": [ref("vm")],
            "HealthCheck": health_check("HTTP:80/up"),
            "SecurityGroups": [ref("firewall")],
            "Subnets": [ref("subnet")],
        },
        excused={"drift AvailabilityZones": "only an operator can move a server to another zone"},
        attributes={"DNSName": ADDRESS, "SourceSecurityGroup.GroupName": "default"},
    ),
    "database": Life(
        database()["type"],
        database(DBSecurityGroups=["default"])["properties"],
        update={"MasterUserPassword": "second-password"},
        attributes={"Endpoint.Port": "3306"},
        ground=FIREWALL | {"key": resource("OS::Nova::KeyPair", name="heatlite-life-database")},
        vary={
            "DBInstanceClass": "db.m1.small",
            "DBSecurityGroups": [ref("firewall")],
            "Port": "3307",
            "KeyName": ref("key"),
        },
        alongside={"Port": {"DBSecurityGroups": None}},
        excused={
            "spelling KeyName": "a key pair has only a name",
            "drift Engine": "it has one value",
            "drift KeyName": "Nova cannot change a server's key pair in place",
            "drift AllocatedStorage": "Cinder cannot shrink a volume that has grown",
            **{
                f"drift {name}": "it is in the guest, of which the cloud knows nothing"
                for name in ("DBName", "MasterUsername", "MasterUserPassword")
            },
        },
    ),
}
