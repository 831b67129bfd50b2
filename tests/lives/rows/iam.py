from tests.lives.case import Life, ref, resource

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
    ),
}
