import sys

from heatlite.testing import check_lifecycle
from tests.integration.resources.heat_base import MEMBER, HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, summary, thing

FILES = {"m.yaml": MEMBER}


def group(count, member=None, **properties):
    member = member or resource("m.yaml", i="%index%")
    return resource("ResourceGroup", count=count, resource_def=member, **properties)


class AttributeTest(HeatTypeTest):
    def test_sweep_lifecycle(self):
        found = check_lifecycle(
            "OS::Heat::ResourceGroup",
            group(2)["properties"],
            update={"count": 3, "removal_policies": [{"resource_list": ["id-0"]}]},
            files=FILES,
        )
        refs = {"0": "id-0", "1": "id-1"}
        self.assertEqual(
            {"refs": [*refs.values()], "refs_map": refs, "removed_rsrc_list": []}, found
        )

    def test_every_form(self):
        forms = {
            ("i",): ["0", "1"],
            ("info", "zz"): [None, None],
            ("attributes", "info", "n", 0): {"0": "0", "1": "1"},
            ("refs", -1): "id-1",
            ("refs", 5): None,
            ("refs", "1"): None,
            ("refs_map", "0"): {"0": "id-0", "1": "id-1"},
            ("removed_rsrc_list", 0): [],
            ("resource.1",): "id-1",
            ("resource.0", "i"): "0",
            ("resource.0.info", "n"): ["0"],
            ("resource.0.resource.inner.value", "k"): ["0"],
        }
        found = self.outputs({"g": group(2)}, FILES, **{str(p): attr("g", *p) for p in forms})
        self.assertEqual({str(path): value for path, value in forms.items()}, found)

    def test_forms_that_fail_only_their_output(self):
        names = ["resource.9", "resource.9.i", "resource.0.info.n", "colour", "attributes", "show"]
        document = template({"g": group(2)}, **{name: attr("g", name) for name in names})
        self.assertEqual(set(names), set(self.apply(document, files=FILES).output_errors))

    def test_an_empty_group_has_any_attribute(self):
        empty = group(0, resource("missing.yaml"))
        self.assertEqual({"a": []}, self.outputs({"g": empty}, a=attr("g", "colour")))

    def test_a_count_that_is_known_only_after_apply(self):
        resources = {
            "t": thing(label=3),
            "g": group(attr("t", "label"), resource("Value", value="x_n_"), index_var="_n_"),
            "v": resource("Value", value=attr("g", "resource.2.value")),
        }
        self.assertEqual({"a": "x2"}, self.outputs(resources, a=attr("v", "value")))

    def test_members_are_checked_even_then(self):
        resources = {"t": thing(), "g": group(attr("t", "label"), resource("Value", colour=1))}
        self.assertIn("colour", self.refusal(template(resources)))

    def test_a_count_past_the_limit_is_refused_before_members_are_generated(self):
        self.assertIn("limit", self.refusal(template({"g": group(10**12, resource("None"))})))

    def test_work_grows_with_the_count_and_no_faster(self):
        def calls(count):
            made = 0

            def note(*event):
                nonlocal made
                made += 1

            document = template(
                {"g": group(count, resource("Value", value=1))}, a=attr("g", "value")
            )
            self.apply(document, name=f"s{count}")
            sys.setprofile(note)
            try:
                self.lab.plan(document, name=f"s{count}")
            finally:
                sys.setprofile(None)
            return made

        self.assertLess(calls(400), 4.2 * calls(100))


class RemovalTest(HeatTypeTest):
    def document(self, count, remove=(), mode="append", **others):
        policies = [{"resource_list": list(remove)}]
        member = resource("Test::Thing", label="%index%")
        g = group(count, member, removal_policies=policies, removal_policies_mode=mode)
        return template({"g": g, **others}, removed=attr("g", "removed_rsrc_list"))

    def resize(self, *arguments):
        """Apply, check that the plan foretold it, and give the members and the removed names."""
        document, before = self.document(*arguments), self.members()
        planned = summary(self.lab.plan(document))
        removed, after = self.apply(document).outputs["removed"], self.members()
        done = {f"g.{name}": "delete" for name in before.keys() - after.keys()}
        done |= {f"g.{name}": "create" for name in after.keys() - before.keys()}
        self.assertEqual(done, {path: action for path, action in planned.items() if path != "g"})
        self.assertEqual({}, summary(self.lab.plan(document)))
        self.assertEqual(sorted(after), sorted(self.things.values()))
        return "".join(sorted(after)), removed

    def setUp(self):
        super().setUp()
        self.apply(self.document(3))

    def test_removed_members_stay_removed_through_an_adoption(self):
        self.resize(2, [0])
        before = self.members()
        self.abandon_and_adopt()
        self.assertEqual(before, self.members())

    def test_shrinking_takes_the_highest_numbered(self):
        self.assertEqual(("0", []), self.resize(1))

    def test_by_reference_and_index_in_both_modes(self):
        self.assertEqual(("02", ["1"]), self.resize(2, [self.members()["1"], "9", "zz"]))
        self.assertEqual(("23", ["0", "1"]), self.resize(2, [0]))
        self.assertEqual(("12", ["0"]), self.resize(2, [0], "update"))
        self.assertEqual(("01", []), self.resize(2, [], "update"))

    def test_a_reference_still_counts_once_its_member_is_gone(self):
        self.assertEqual(("023", ["1"]), self.resize(3, [self.members()["1"]], "update"))

    def test_an_index_that_the_group_grows_into_is_skipped(self):
        self.assertEqual(("01256", ["3", "4"]), self.resize(5, [4, 3]))

    def test_a_rollback_spares_the_member(self):
        before = self.members()
        self.failure(self.document(2, [before["0"]], last=thing(["g"], fail=True)), rollback=True)
        self.assertEqual(before, self.members())
        self.assertEqual(("012", []), self.resize(3))

    def test_after_a_failure_the_same_member_goes(self):
        doomed = self.members()["0"]
        self.failure(self.document(2, [doomed], last=thing(["g"], fail=True)))
        self.assertEqual(["0"], self.apply(self.document(2, [doomed])).outputs["removed"])
        self.assertEqual(("123", ["0"]), self.resize(3))

    def test_an_unhealthy_member_is_replaced_alone(self):
        before = self.members()
        self.lab.engine.mark_unhealthy("test", "g.1", "it is broken")
        self.apply(self.document(3))
        self.assertEqual(["1"], [n for n, one in self.members().items() if one != before[n]])


class ChainTest(HeatTypeTest):
    def chain(self, count, **properties):
        given = {"resources": ["Test::Thing"] * count, "resource_properties": {"seconds": 10}}
        return template({"g": resource("ResourceChain", **given, **properties)})

    def test_sweep_lifecycle(self):
        given = {"resources": ["m.yaml"] * 2, "resource_properties": {"i": "%index%"}}
        found = check_lifecycle(
            "OS::Heat::ResourceChain", given, update={"resources": ["m.yaml"]}, files=FILES
        )
        self.assertEqual({"refs": ["id-%index%"] * 2}, found)

    def test_members_are_built_in_order_and_deleted_in_reverse(self):
        self.apply(self.chain(3))
        self.assertEqual([0, 10, 20], [round(step.time) for step in self.steps])
        self.lab.delete()
        self.assertEqual("012210", "".join(step[-1] for step in self.did()))

    def test_concurrent_members_start_together(self):
        self.apply(self.chain(3, concurrent=True))
        self.assertEqual(10, round(self.now))

    def test_attributes(self):
        chain = resource("ResourceChain", resources=["m.yaml", "OS::Heat::None"])
        found = self.outputs(
            {"g": chain}, FILES, a=attr("g", "i"), b=attr("g", "attributes", "i"), c=ref("g")
        )
        self.assertEqual(
            {"a": ["d", None], "b": {"0": "d", "1": None}, "c": self.ids()["g"]}, found
        )

    def test_what_is_no_type_is_refused(self):
        for types, cause in (([5], "not the name of a type"), (["No::Such"], "No::Such")):
            self.assertIn(
                cause, self.refusal(template({"g": resource("ResourceChain", resources=types)}))
            )
