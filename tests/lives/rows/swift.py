from tests.lives.case import Life


def _publish(lab, name):
    lab.cloud.objects.update(name, {"X-Container-Read": ".r:example.org"})


LIVES = {
    "container": Life(
        "OS::Swift::Container",
        {"name": "heatlite life é", "X-Container-Meta": {"Web_Index": "né", "n": 1}},
        update={"X-Container-Meta": {"n": 2}, "X-Container-Read": ".ref:* , .rlistings"},
        replace={"name": None, "PurgeOnDelete": True},
        drift=_publish,
        attributes={"ObjectCount": 0, "BytesUsed": 0},
    ),
    "bucket": Life(
        "AWS::S3::Bucket",
        {"AccessControl": "PublicReadWrite", "WebsiteConfiguration": {"IndexDocument": "i.html"}},
        update={"AccessControl": "Private", "Tags": [{"Key": "k", "Value": "v"}]},
        drift=_publish,
    ),
}
