"""Short ways to write templates of engine-only types. Expected values are Heat's, unless noted."""

import copy

from heatlite.errors import Refused
from heatlite.resources.groups.group import in_order
from tests.unit.engine.base import EngineTest, refused_untouched


def resource(type_name, /, **properties):
    is_short = "::" not in type_name and "." not in type_name
    return {"type": f"OS::Heat::{type_name}" if is_short else type_name, "properties": properties}


def attr(*path):
    return {"get_attr": list(path)}


def template(resources, /, **outputs):
    return {"resources": resources, "outputs": {n: {"value": v} for n, v in outputs.items()}}


MEMBER = {
    "parameters": {"i": {"type": "string", "default": "d"}},
    **template(
        {"inner": resource("Value", value={"k": [{"get_param": "i"}]})},
        i={"get_param": "i"},
        info={"n": [{"get_param": "i"}]},
        **{"OS::stack_id": {"list_join": ["-", ["id", {"get_param": "i"}]]}},
    ),
}


class HeatTypeTest(EngineTest):
    def outputs(self, resources, files=None, /, **outputs):
        stack = self.apply(template(resources, **outputs), files=files)
        self.assertEqual({}, stack.output_errors)
        return stack.outputs

    def refusal(self, document, **inputs):
        return str(self.assertRaises(Refused, self.lab.apply, document, **inputs))

    def refused(self, document, **inputs):
        return refused_untouched(self, self.lab.apply, document, **inputs)

    def failure(self, document, **inputs):
        stack = self.lab.apply(document, **inputs)
        self.assertTrue(stack.failed)
        return stack.record.reason

    def abandon_and_adopt(self):
        saved = []
        self.lab.engine.abandon("test", saved.append)
        stack = self.lab.engine.adopt("test", saved[0]).stack
        self.assertFalse(stack.failed, stack.record.reason)

    def paths(self, group="g"):
        """The paths of a scaling group's members, in the order of their numbers."""
        return [f"{group}.{name}" for name in in_order(self.members(group))]

    def members(self, group="g"):
        """The physical ids of a group's members, by name."""
        return {p.split(".")[1]: i for p, i in self.ids().items() if p.split(".")[:-1] == [group]}


def stored_resource(lab, kind, name):
    """The plugin of a stored resource, with a copy of its memory and no engine around it."""
    row = lab.resources()[name]
    found = kind(name, kind.Properties(row.properties), cloud=lab.cloud)
    found.host.root_stack_name, found.host.unique_id = "test", row.id
    for field in (
        "physical_id",
        "created",
        "data",
        "secret_data",
        "intents",
        "signal_data",
        "notes",
    ):
        setattr(found.host, field, copy.deepcopy(getattr(row, field)))
    return found


def stored_bytes(lab):
    """All that someone without the store's key could read."""
    files = (path for path in lab.folder.rglob("*") if path.is_file())
    return repr(lab.events()).encode() + b"".join(path.read_bytes() for path in files)
