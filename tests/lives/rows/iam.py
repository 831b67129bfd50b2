from tests.lives.case import Life, Like, ref, resource

LIVES = {
    "policy": Life(
        "OS::Heat::AccessPolicy",
        {"AllowedResources": []},
        replace={"AllowedResources": ["subject"]},
    ),
    "user": Life(
        "AWS::IAM::User",
        {},
        replace={"Policies": [ref("policy")]},
        resources={"policy": resource("OS::Heat::AccessPolicy", AllowedResources=[])},
    ),
    "key": Life(
        "AWS::IAM::AccessKey",
        {"UserName": ref("user")},
        replace={"Serial": 2},
        resources={"user": resource("AWS::IAM::User")},
        attributes={"UserName": Like("test-user-.+"), "SecretAccessKey": Like("[0-9a-f]{40}")},
    ),
}
