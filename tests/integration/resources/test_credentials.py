from heatlite.plugin import Resource
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template

KEY = resource("AWS::IAM::AccessKey", UserName={"get_resource": "user"})
THINGS = {"a": resource("Test::Thing"), "b": resource("Test::Thing")}


def user(*policies):
    return resource("AWS::IAM::User", Policies=list(policies))


def policy(*names):
    return resource("AccessPolicy", AllowedResources=list(names))


def inline(effect, action="cloudformation:Describe*", **more):
    statement = {"Effect": effect, "Action": action, "Resource": "*", **more}
    return {"PolicyName": "inline", "PolicyDocument": {"Statement": [statement]}}


class CredentialsTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        test = self

        class Gate(Resource):
            """Looks a key up in the stored stack, as whatever a guest calls would."""

            def handle_check(self):
                key = self.host.find(test.ids()["key"])
                test.readable = [name for name in ("a", "b", "c") if key.may_read(name)]

        self.lab = self.new_lab({"Test::Gate": Gate})

    def may_read(self, **resources):
        self.apply(template({**THINGS, "gate": resource("Test::Gate"), "key": KEY, **resources}))
        self.lab.engine.perform("test", "check")
        return vars(self).pop("readable")

    def test_a_key_reads_its_own_stack_as_far_as_every_policy_allows(self):
        self.assertEqual(["a", "b"], self.may_read(user=user()))
        limited = {"user": user({"get_resource": "p"}, "q"), "q": policy("a", "b")}
        self.assertEqual(["a"], self.may_read(**limited, p=policy("a")))
        key = self.ids()["key"]
        self.assertEqual(["b"], self.may_read(**limited, p=policy("b")))
        self.assertEqual(key, self.ids()["key"])

    def test_a_key_reads_nothing_unless_the_documents_clearly_allow_it(self):
        for policies in (
            [inline("Deny")],
            [inline("Deny", "s3:*")],
            [inline("Allow", "s3:*")],
            [inline("Allow", Resource="arn:some")],
            [inline("Allow", Condition={"Bool": {"aws:SecureTransport": "true"}})],
            [inline("Allow"), inline("Deny", "*", Resource="arn:some")],
            [inline("Allow"), {"a": 1}],
            ["p", inline("Deny")],
            [7],
        ):
            self.assertEqual([], self.may_read(user=user(*policies), p=policy("a")), policies)

    def test_a_document_that_allows_reading_is_still_limited_by_an_access_policy(self):
        allowed = user(inline("Allow"), inline("Deny", ["s3:*"]))
        self.assertEqual(["a", "b"], self.may_read(user=allowed))
        self.assertEqual(["a"], self.may_read(user=user("p", inline("Allow")), p=policy("a")))

    def test_an_inactive_key_reads_nothing(self):
        key = resource("AWS::IAM::AccessKey", UserName="user", Status="Inactive")
        self.assertEqual([], self.may_read(user=user(), key=key))

    def test_a_secret_is_stable_and_encrypted_and_needs_no_cloud(self):
        def issue(**more):
            key = resource(KEY["type"], **KEY["properties"], **more)
            found = self.outputs({"user": user(), "key": key}, s=attr("key", "SecretAccessKey"))
            return self.ids()["key"], found["s"]

        first = issue()
        self.assertEqual(first, issue())
        self.assertTrue(set(first).isdisjoint(issue(Serial=2)))
        stored = b"".join(path.read_bytes() for path in self.lab.folder.glob("heatlite.db*"))
        self.assertNotIn(first[1].encode(), stored)
        self.assertEqual([], self.lab.simulator.calls)

    def test_a_policy_may_name_the_resource_that_uses_the_key(self):
        server = resource("Test::Thing", label=attr("key", "UserName"))
        self.apply(template({"p": policy("s"), "user": user("p"), "key": KEY, "s": server}))
        self.assertEqual([self.ids()["user"]], list(self.things.values()))

    def test_what_has_no_effect_builds_with_a_warning_that_names_it(self):
        idle = {"Path": "/", "Groups": ["staff"], "LoginProfile": {"Password": "open-sesame"}}
        document = template({"user": resource("AWS::IAM::User", Policies=[{"a": 1}], **idle)})
        warnings = "\n".join(self.lab.plan(document).warnings)
        for name in idle:
            self.assertRegex(warnings, f"{name}.*has no effect")
        self.assertIn("its keys may read nothing", warnings)
        self.assertNotIn("open-sesame", warnings)
        self.apply(document)

    def test_references_to_the_wrong_thing_are_refused(self):
        for resources, cause in (
            ({"p": policy("c")}, "there is no resource 'c'"),
            ({"user": user("a")}, "'a' is not an OS::Heat::AccessPolicy"),
            ({"user": THINGS["a"], "key": KEY}, "must refer to an AWS::IAM::User"),
        ):
            self.assertIn(cause, self.refusal(template(THINGS | resources)))
