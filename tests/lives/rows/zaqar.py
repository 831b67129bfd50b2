from tests.lives.case import Life, Like, ref, resource
from tests.lives.rows.mistral import workflow

_QUEUES = {name: resource("OS::Zaqar::Queue") for name in ("queue", "other")}

LIVES = {
    "queue": Life(
        "OS::Zaqar::Queue",
        {"metadata": {"a/b": 1}},
        update={"metadata": {"_default_message_ttl": 120}},
        replace={"name": "heatlite-queue"},
        vary={"metadata": {"c": "d", "_default_message_ttl": 120}},
        crashes=False,
        attributes={"queue_id": Like("test-subject-.+")},
    ),
    "signed_url": Life(
        "OS::Zaqar::SignedQueueURL",
        {"queue": ref("queue"), "methods": ["POST", "GET"]},
        replace={"ttl": 600, "paths": ["claims"]},
        ground=_QUEUES,
        attributes={"methods": ["GET", "POST"]},
        crashes=False,
    ),
    "subscription": Life(
        "OS::Zaqar::Subscription",
        {"queue_name": ref("queue"), "subscriber": "mailto:one@example.invalid"},
        update={"subscriber": "mailto:two@example.invalid", "ttl": 3600},
        replace={"queue_name": ref("other")},
        ground=_QUEUES,
        vary={"subscriber": "mailto:two@example.invalid", "ttl": 7200, "options": {"subject": "a"}},
        crashes=False,
        shown={"subscriber": "mailto:one@example.invalid"},
    ),
    "mistral_trigger": Life(
        "OS::Zaqar::MistralTrigger",
        {"queue_name": ref("queue"), "workflow_id": ref("flow")},
        update={"input": {"who": "me"}},
        replace={"queue_name": ref("other")},
        ground=_QUEUES | {"flow": workflow(), "second": workflow()},
        vary={
            "workflow_id": ref("second"),
            "ttl": 7200,
            "input": {"who": "me"},
            "params": {"env": {"a": "b"}},
        },
        excused={"spelling workflow_id": "a workflow's id is its name"},
        crashes=False,
        shown={"subscriber": Like(r"trust\+http.+/executions")},
    ),
}
