from heatlite.scheduler import TaskRunner
from tests.lives.case import Life, ref, resource


def delete_container(lab, name):
    TaskRunner(lab.cloud.objects.purge, name)()
    lab.cloud.objects.delete(name)


LIVES = {
    "handle": Life(
        "OS::Heat::WaitConditionHandle",
        {},
        replace={"signal_transport": "NO_SIGNAL"},
        attributes={"signal": "null"},
    ),
    "condition": Life(
        "OS::Heat::WaitCondition",
        {"handle": ref("handle"), "timeout": 60},
        update={"count": 2},
        replace={"timeout": 90},
        resources={"handle": resource("OS::Heat::WaitConditionHandle")},
        attributes={"data": '{"1": null}'},
    ),
    "aws_handle": Life("AWS::CloudFormation::WaitConditionHandle", {}),
    "update_handle": Life("OS::Heat::UpdateWaitConditionHandle", {}),
    "aws_condition": Life(
        "AWS::CloudFormation::WaitCondition",
        {"Handle": ref("handle"), "Timeout": 60},
        update={"Count": 2},
        replace={"Timeout": 90},
        resources={"handle": resource("AWS::CloudFormation::WaitConditionHandle")},
        attributes={"Data": '{"1": ""}'},
    ),
    "swift_handle": Life(
        "OS::Heat::SwiftSignalHandle", {}, drift=delete_container, attributes={"token": ""}
    ),
    "swift_signal": Life(
        "OS::Heat::SwiftSignal",
        {"handle": ref("handle"), "timeout": 60},
        replace={"count": 2},
        resources={"handle": resource("OS::Heat::SwiftSignalHandle")},
        keeps_resources=True,
        attributes={"data": '{"1": null}'},
    ),
}
