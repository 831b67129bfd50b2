import json

from tests.lives.case import Life, resource


def _text(**resources):
    outputs = {"size": {"value": {"get_param": "size"}}}
    parts = {"parameters": {"size": {"type": "number"}}, "resources": resources, "outputs": outputs}
    return json.dumps({"heat_template_version": "wallaby", **parts})


LIVES = {
    "delay": Life("OS::Heat::Delay", {"min_wait": 0.2}, update={"actions": ["DELETE"]}),
    "stack": Life(
        "OS::Heat::Stack",
        {"template": _text(one=resource("OS::Nova::ServerGroup")), "parameters": {"size": 1}},
        update={"template": _text(two=resource("OS::Nova::ServerGroup"))},
        attributes={"outputs": {"size": 1}},
    ),
}
