import hashlib

from heatlite.template.faults import TemplateError
from tests.unit.engine.base import EngineTest, server, stack, thing, volume

OLD, NEW = "correct-horse", "battery-staple"
PASSWORD = {"get_param": "password"}


def with_password(**resources):
    return stack(**resources) | {"parameters": {"password": {"type": "string", "hidden": True}}}


class SecretsTest(EngineTest):
    def assert_absent(self, shown, *secrets):
        for secret in secrets or (OLD, NEW):
            self.assertNotIn(secret, str(shown))

    def test_it_is_masked_when_shown_and_whole_when_used_again(self):
        self.apply(with_password(a=thing(label=PASSWORD)), parameters={"password": OLD})
        self.assertEqual("******", self.lab.engine.views.stack("test").parameters["password"])
        self.assertEqual({"password": OLD}, self.lab.engine.definition("test").parameters)

    def test_it_is_masked_as_an_id_and_in_a_quota_warning(self):
        self.lab.simulator.knobs.quotas.update(gigabytes=5)
        template = with_password(
            a={"type": "Test::Thing", "external_id": PASSWORD}, v=volume({"get_param": "size"})
        )
        template["parameters"]["size"] = {"type": "number", "hidden": True}
        plan = self.lab.plan(template, parameters={"password": OLD, "size": 7351})
        self.assertEqual(1, len(plan.warnings))
        self.assert_absent(plan, OLD, "7351")

    def test_it_is_masked_in_drift(self):
        template = with_password(v=volume(description=PASSWORD))
        self.apply(template, parameters={"password": OLD})
        self.lab.cloud.storage.client.volumes.update(self.ids()["v"], description=f"was {OLD}")
        (drift,) = self.lab.engine.drift("test")
        # What stands in a secret's place is masked whole, since it may be a newer secret.
        self.assertEqual({"description": ('"******"', '"******"')}, drift.properties)

    def test_it_is_in_no_stored_file(self):
        template = with_password(
            a=thing(label=PASSWORD, fail=True), r={"type": "OS::Heat::RandomString"}
        )
        template["outputs"] = {"r": {"value": {"get_attr": ["r", "value"]}}}
        result = self.lab.apply(template, environment={"parameters": {"password": OLD}})
        stored = b"".join(path.read_bytes() for path in self.lab.folder.glob("heatlite.db*"))
        self.assertIn(b"cannot create ******", stored)
        self.assert_absent(stored, OLD, result.outputs["r"])

    def test_no_built_in_type_stores_it_in_clear(self):
        self.apply(
            with_password(
                test={"type": "OS::Heat::TestResource", "properties": {"value": PASSWORD}},
                value={"type": "OS::Heat::Value", "properties": {"value": PASSWORD}},
                config={"type": "OS::Heat::SoftwareConfig", "properties": {"config": PASSWORD}},
                vm=server(admin_pass=PASSWORD, user_data=PASSWORD, metadata={"key": PASSWORD}),
                disk=volume(description=PASSWORD, metadata={"key": PASSWORD}),
            ),
            parameters={"password": OLD},
        )
        self.assert_absent([path.read_bytes() for path in self.lab.folder.glob("heatlite.db*")])

    def test_a_plan_masks_old_and_new_through_a_group_and_a_child(self):
        child = stack(a=thing(label={"list_join": [":", ["root", {"get_param": "plain"}]]}))
        child["parameters"] = {"plain": {"type": "string"}}
        member = {"type": "c.yaml", "properties": {"plain": PASSWORD}}
        template = with_password(
            g={"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": member}}
        )
        self.apply(template, files={"c.yaml": child}, parameters={"password": OLD})
        self.lab.restart()
        plan = self.lab.plan(template, files={"c.yaml": child}, parameters={"password": NEW})
        self.assertIn("g.0.a", [change.path for change in plan.changes])
        self.assert_absent(plan)

    def test_what_a_function_makes_of_it_is_masked(self):
        template = with_password(
            hashed=thing(label={"digest": ["sha256", PASSWORD]}),
            part=thing(label={"str_split": ["-", PASSWORD, 1]}),
        )
        self.apply(template, parameters={"password": OLD})
        plan = self.lab.plan(template, parameters={"password": NEW})
        self.assertEqual(2, len(plan.changes))
        self.assert_absent(plan, "horse", "staple", hashlib.sha256(NEW.encode()).hexdigest()[:20])

    def test_a_generated_secret_is_masked_in_errors_and_given_by_outputs(self):
        value = {"get_attr": ["r", "value"]}
        template = stack(r={"type": "OS::Heat::RandomString"}, a=thing(label=value, fail=True))
        result = self.lab.apply(template | {"outputs": {"r": {"value": value}}})
        self.assertEqual(32, len(result.outputs["r"]))
        self.assert_absent([result.record.reason, self.lab.events()], result.outputs["r"])
        self.assertEqual(
            {"r": "******"}, self.lab.engine.views.stack("test").secrets.mask(result.outputs)
        )

    def test_a_fault_does_not_quote_it_however_long_it_is(self):
        password = "quote'" + "long-secret" * 20
        error = self.assertRaises(
            TemplateError,
            self.lab.apply,
            with_password(a=thing(seconds=PASSWORD)),
            parameters={"password": password},
        )
        self.assert_absent(error, "long", "secret", "quote")

    def failure_with(self, kind, value, resource):
        """The message of an apply that fails, whose hidden parameter has that type and value."""
        template = with_password(a=resource)
        template["parameters"]["password"]["type"] = kind
        try:
            return self.lab.apply(template, parameters={"password": value}).record.reason
        except TemplateError as error:
            return str(error)

    def test_a_message_shows_no_boolean_and_reads_the_same_for_both_values(self):
        for resource in (server(image=PASSWORD), server(metadata=PASSWORD)):
            on, off = (self.failure_with("boolean", one, resource) for one in (True, False))
            self.assertEqual(on, off)
            self.assertIn("******", on)
        self.assertIn("true or false", self.failure_with("boolean", "maybe", thing()).lower())

    def test_a_message_shows_no_number_that_has_a_unit_or_was_converted(self):
        self.lab.simulator.knobs.quotas.update(gigabytes=5)
        for kind, size in (
            ("number", 987),
            ("number", 76.0),
            ("number", 6543.5),
            ("string", "054"),
        ):
            reason = self.failure_with(kind, size, volume(PASSWORD))
            self.assertIn("Requested ******G, quota is 5G", reason)
