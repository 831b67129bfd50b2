"""What holds for every type with a cloud object, on the simulator or HEATLITE_TEST_CLOUD."""

import copy
import functools
import json
import os
import re

import testtools

from heatlite.plugin.references import references
from heatlite.plugin.registry import Registry
from heatlite.testing.ground import GROUND, build_ground
from tests.lives.meddling import MeddlingLab, RealMeddlingLab
from tests.lives.table import LIVES
from tests.loopback import served, small_file

REGISTRY = Registry()
CLOUD_TYPES = {
    name: kind
    for name in REGISTRY.types.names()
    if (kind := REGISTRY.types[name]).service and kind.__module__.startswith("heatlite.")
}
ROWS = {name: life for name, life in LIVES.items() if life.type in CLOUD_TYPES}
#: What the cloud makes up: ids, MAC and IP addresses, and times.
MADE_UP = re.compile(
    r"(?:-?[0-9a-f]){32}|(?<=-)[0-9a-f]{12}\b|(?:\w\w:){5}\w\w|(?:\d+\.){3}\d+"
    r"|\d{4}-\d\d-\d\dT[\d:.]+|\b[0-9a-f]{4}:[0-9a-f:]+"
    r"|(?<=_)[0-9a-f]{8}(?:_[0-9a-f]{4}){3}_[0-9a-f]{12}"
)
COUNTERS = {"revision_number", "updated_at", "updated", "modified_at", "standard_attr_id"}
#: Nova derives it from the name at boot, and the guest keeps it through a rename.
COUNTERS |= {"OS-EXT-SRV-ATTR:hostname"}
#: Swift's headers that differ with each container or reply.
COUNTERS |= {"date", "last-modified", "x-timestamp", "x-trans-id", "x-openstack-request-id"}


def usable(kind):
    declared = kind.declared().items()
    return {name: one for name, one in declared if not (one.successor or one.unsupported)}


def refers(declared):
    """Whether the property, or one inside it, names an object."""
    schema = (declared.items or declared).schema
    return bool(declared.refers) or bool(schema and any(map(refers, schema.declared().values())))


def variations(life):
    """By property: the resource's properties before and after that one is changed."""
    values = {}
    for name, one in usable(CLOUD_TYPES[life.type]).items():
        if one.update and one.kind == "boolean":
            values[name] = not life.properties.get(name, one.default)
        elif one.update and name in ("name", "description"):
            values[name] = "heatlite-varied"
    for name, value in (values | life.vary).items():
        before = without_nulls(life.properties | life.alongside.get(name, {}))
        yield name, before, before | {name: value}


def without_nulls(properties):
    return {name: value for name, value in properties.items() if value is not None}


def without_counters(value):
    if isinstance(value, dict):
        if isinstance(value.get("security_group_rules"), list):
            # Neutron lists them in any order, and its own have a null description.
            rules = [
                x | {"description": x["description"] or ""} for x in value["security_group_rules"]
            ]
            value = value | {"security_group_rules": sorted(without_counters(rules), key=str)}
        if "network_type" in value or "provider:network_type" in value:
            # Neutron picks a free one.
            value = {k: v for k, v in value.items() if not k.endswith("segmentation_id")}
        if "action" in value or value.keys() == {"serial"}:
            # Designate counts the changes to a zone or a record set.
            value = {k: v for k, v in value.items() if k not in ("serial", "version")}
        return {k: without_counters(v) for k, v in value.items() if k not in COUNTERS}
    return [without_counters(item) for item in value] if isinstance(value, list) else value


class GuaranteeTest(testtools.TestCase):
    def begin(self, life):
        self.life, self.kind, self.files = life, CLOUD_TYPES[life.type], life.arguments.get("files")
        self.fixed = {}
        if cloud := os.environ.get("HEATLITE_TEST_CLOUD"):
            if life.simulator_only:
                self.skipTest(life.simulator_only)
            if life.admin and not (cloud := os.environ.get("HEATLITE_TEST_ADMIN_CLOUD")):
                self.skipTest("it needs HEATLITE_TEST_ADMIN_CLOUD")
            if life.served:
                self.fixed[life.served] = self.enterContext(served(small_file))
        self.lab = self.enterContext(RealMeddlingLab(cloud) if cloud else MeddlingLab())
        for noun, name in life.provided.items():
            self.lab.simulator.add(noun, name)
        stages = [without_nulls(life.properties)]
        for stage in ("update", "replace"):
            if stage in life.arguments:
                stages.append(without_nulls(stages[-1] | life.arguments[stage]))
        given = [stages, [list(one) for one in variations(life)], life.arguments.get("resources")]
        ground = life.arguments.get("ground")
        self.stages, self.variations, self.others = build_ground(
            self.lab, ground, given, self.files
        )
        self.ground = str(
            [one.physical_id for one in self.lab.resources(GROUND).values()] if ground else ""
        )

    def template(self, properties):
        subject = {"type": self.life.type, "properties": properties | self.fixed}
        outputs = {
            "attributes": {"value": {"get_attr": ["subject"]}},
            "show": {"value": {"get_attr": ["subject", "show"]}},
        }
        return {"resources": {**(self.others or {}), "subject": subject}, "outputs": outputs}

    def attempt(self, properties, **options):
        return self.lab.apply(self.template(properties), files=self.files, **options)

    def apply(self, properties, **options):
        stack = self.attempt(properties, **options)
        self.assertFalse(stack.failed, f"{properties}: {stack.record.reason}")
        self.assertEqual([], self.lab.engine.drift("test"), f"after applying {properties}")
        outputs = json.dumps(self.lab.engine.refreshed("test").outputs)
        self.assertNotRegex(outputs, r'heatlite:|"heatlite"', "an attribute shows a marker")
        return outputs

    def delete(self):
        stack = self.lab.delete()
        self.assertFalse(stack.failed, stack.record.reason)

    def subject(self):
        return self.lab.resources()["subject"]

    def census(self):
        return {kind: len(ids) for kind, ids in self.lab.leaks().items()}

    def comparable(self, outputs, properties):
        known = self.ground + json.dumps(properties)
        # Some services number their objects.
        outputs = re.sub(r'"id": "\d+"', '"id": "*"', outputs) if self.life.admin else outputs
        text = MADE_UP.sub(lambda found: found[0] if found[0] in known else "*", outputs)
        return without_counters(json.loads(text))

    def variations_for(self, guarantee, applies):
        for name, before, after in self.variations:
            if (
                applies(self.kind.declared()[name])
                and f"{guarantee} {name}" not in self.life.excused
            ):
                yield name, before, after

    def check_drift_is_found_and_repaired(self):
        self.apply(self.stages[0])
        for name, one, other in self.variations_for("drift", lambda declared: declared.update):
            by_hand = self.life.behind.get(name)
            for wanted, actual in [(one, other), (other, one)][: 1 if by_hand else 2]:
                self.apply(wanted)
                row = self.subject()
                if by_hand:
                    by_hand(self.lab, row.physical_id)
                else:
                    with self.lab.forgetting():
                        self.apply(actual)
                found = {one.path: one.properties for one in self.lab.engine.drift("test")}
                # The drift of a nested stack is that of its resources, under their own names.
                is_inside = any(path.startswith("subject.") for path in found)
                self.assertTrue(
                    is_inside or name in found.get("subject", ()),
                    f"{actual} is no drift of {wanted}",
                )
                self.apply(wanted, repair=True)
                self.assertEqual(row.id, self.subject().id, f"repairing {name} replaced it")

    def check_taking_a_property_out_gives_what_a_create_does(self):
        fresh = {}
        self.apply(self.stages[0])
        self.delete()
        for name, _, given in self.variations_for(
            "take-out", lambda x: x.update and not x.required
        ):
            bare = without_nulls(given | {name: None})
            if str(bare) not in fresh:
                fresh[str(bare)] = self.comparable(self.apply(bare), bare)
                self.delete()
            self.apply(given)
            self.assertEqual(fresh[str(bare)], self.comparable(self.apply(bare), bare), name)
            self.delete()

    def check_a_name_and_its_id_plan_nothing(self):
        cases = [(None, self.stages[0])]
        cases += [(name, after) for name, _, after in self.variations_for("spelling", refers)]
        for name, properties in cases:
            self.apply(properties)
            other = self.respelt(properties, name)
            self.assertTrue(name is None or other != properties, f"{name} names nothing")
            for spelling in (other, properties):
                plan = self.lab.plan(self.template(spelling), files=self.files)
                self.assertEqual([], list(plan.changes), f"{spelling}")
                self.apply(spelling)
            self.delete()

    def respelt(self, properties, only):
        """With an id for each name, and a name for each id."""
        other = copy.deepcopy(properties)
        for (*path, last), value, declared in references(self.kind.declared(), properties):
            name = (*path, last)[0]
            if only in (None, name) and f"spelling {name}" not in self.life.excused:
                found = self.lab.cloud.collection(declared.refers).find(value)
                spelt = found["id"] if value != found["id"] else found.get("name") or value
                functools.reduce(lambda part, key: part[key], path, other)[last] = spelt
        return other

    def check_an_unknown_status_destroys_nothing(self):
        if self.lab.simulator is None:
            self.skipTest("it waits for minutes")
        changed = self.stages[1 if "update" in self.life.arguments else 0]
        self.apply(self.stages[0])
        row = self.subject()
        self.lab.meddler.strange = row.physical_id
        self.lab.engine.perform("test", "check")
        for properties in (self.stages[0], changed, changed):
            self.attempt(properties, repair=True, timeout_minutes=6)
            self.assertEqual(row.id, self.subject().id)
        self.lab.meddler.strange = None
        self.apply(changed)
        self.assertEqual((row.id, row.physical_id), (self.subject().id, self.subject().physical_id))

    def check_lost_replies_are_survived(self):
        ground, censuses = self.census(), []
        updates = [
            properties
            for _, *both in self.variations_for("drift", lambda declared: declared.update)
            for properties in both
        ]
        for loses in (False, True):
            censuses.append([])
            for properties in [*self.stages, *updates]:
                self.lab.meddler.lost = set() if loses else None
                self.apply(properties)
                censuses[-1].append(self.census())
            self.lab.meddler.lost = set() if loses else None
            self.delete()
            self.lab.meddler.lost = None
            self.assertEqual(ground, self.census())
        self.assertEqual(*censuses)

    def check_every_property_is_covered(self):
        rows = [life for life in ROWS.values() if life.type == self.life.type]
        varied = {name for life in rows for name, *_ in variations(life)}
        excused = {key for life in rows for key in life.excused}
        missing = [
            f"{guarantee} {name}"
            for name, one in usable(self.kind).items()
            for guarantee, applies in (
                ("drift", one.update),
                ("take-out", one.update and not one.required),
                ("spelling", refers(one) and name not in self.life.properties),
            )
            if applies and name not in varied and f"{guarantee} {name}" not in excused
        ]
        self.assertEqual([], missing)
        self.assertEqual([], list(undeclared_references(self.kind.declared(), excused)))


def undeclared_references(declared, excused, top=None):
    """The properties whose constraint looks an object up, but which do not say that they refer to it."""
    for name, one in declared.items():
        if schema := (one.items or one).schema:
            yield from undeclared_references(schema.declared(), excused, top or name)
        elif one.constraint in REGISTRY.constraints and not (one.refers or one.successor):
            looks_up = REGISTRY.constraint(one.constraint).service and not one.unsupported
            if looks_up and f"spelling {top or name}" not in excused:
                yield name


class TableTest(testtools.TestCase):
    def test_every_type_with_a_cloud_object_has_a_row(self):
        self.assertEqual(set(), CLOUD_TYPES.keys() - {life.type for life in ROWS.values()})


def _run(self, check, life):
    self.begin(life)
    check(self)


for _row, _life in ROWS.items():
    for _name, _check in list(vars(GuaranteeTest).items()):
        if _name.startswith("check_"):
            _test = functools.partialmethod(_run, _check, _life)
            setattr(GuaranteeTest, f"test_{_row}__{_name.removeprefix('check_')}", _test)
