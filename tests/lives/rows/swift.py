from tests.lives.case import Life, Like


def _publish(lab, name):
    lab.cloud.objects.update(name, {"X-Container-Read": ".r:example.org"})


def _set_on_account(lab, name):
    lab.cloud.objects.update(None, {"X-Account-Meta-Heatlite-Life": "z"})


LIVES = {
    "container": Life(
        "OS::Swift::Container",
        {"name": "heatlite life é", "X-Container-Meta": {"Web_Index": "né", "n": 1}},
        update={"X-Container-Meta": {"n": 2}, "X-Container-Read": ".ref:* , .rlistings"},
        replace={"name": None, "PurgeOnDelete": True},
        drift=_publish,
        attributes={"ObjectCount": 0, "BytesUsed": 0},
        vary={
            "X-Container-Read": ".r:*",
            "X-Container-Write": "a:b",
            "X-Container-Meta": {"other": "x"},
            "X-Account-Meta": {"heatlite-life": "x"},
        },
        behind={"X-Account-Meta": _set_on_account},
        alongside={"X-Account-Meta": {"X-Account-Meta": {"heatlite-life": "y"}}},
        excused={"drift PurgeOnDelete": "the cloud does not know of it"},
    ),
    "bucket": Life(
        "AWS::S3::Bucket",
        {"AccessControl": "PublicReadWrite", "WebsiteConfiguration": {"IndexDocument": "i.html"}},
        update={"AccessControl": "Private", "Tags": [{"Key": "k", "Value": "v"}]},
        drift=_publish,
        vary={
            "AccessControl": "AuthenticatedRead",
            "Tags": [{"Key": "k", "Value": "v"}],
            "WebsiteConfiguration": {"ErrorDocument": "e.html"},
        },
        attributes={"WebsiteURL": Like("https?://.+/test-subject-.+")},
    ),
}
