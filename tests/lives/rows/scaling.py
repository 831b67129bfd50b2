from tests.lives.case import Life, ref, resource
from tests.unit.resources.appliance_base import balancer, database, listener

VOLUME = resource("OS::Cinder::Volume", size=1)
EMPTY = resource(
    "OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource={"type": "OS::Heat::None"}
)
GROUPS = {"one": EMPTY, "other": EMPTY}
LAUNCH = resource("AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny")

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
    ),
    "restarter": Life(
        "OS::Heat::HARestarter",
        {"InstanceId": ref("one")},
        replace={"InstanceId": ref("other")},
        ground=GROUPS,
    ),
    "balancer": Life(
        balancer()["type"],
        balancer(SecurityGroups=["default"])["properties"],
        update={"Listeners": [listener(80, 81)]},
    ),
    "database": Life(
        database()["type"],
        database(DBSecurityGroups=["default"])["properties"],
        update={"MasterUserPassword": "second-password"},
        attributes={"Endpoint.Port": "3306"},
    ),
}
