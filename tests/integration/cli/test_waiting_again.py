"""Whether a wait condition waits for the server that replaces the one that answered it."""

import mock

from heatlite.resources.signals.conditions import WaitCondition
from tests.integration.cli.base import CommandTest


class WaitingAgainTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write_template(1)
        self.heatlite("apply s -t t.yaml --simulate")
        self.write_template(2)

    def write_template(self, version):
        script = {"list_join": [" ", [{"get_attr": ["handle", "curl_cli"]}, f"# {version}"]]}
        server = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
        wait = {"handle": {"get_resource": "handle"}, "timeout": 600}
        self.template(
            {
                "handle": {"type": "OS::Heat::WaitConditionHandle"},
                "web": {"type": "OS::Nova::Server", "properties": server | {"user_data": script}},
                "wait": {"type": "OS::Heat::WaitCondition", "properties": wait},
            }
        )

    def waits(self, line):
        real = WaitCondition.handle_wait_again
        with mock.patch.object(
            WaitCondition, "handle_wait_again", autospec=True, side_effect=real
        ) as wait_again:
            self.heatlite(f"{line} --yes --simulate")
        return wait_again.called

    def test_a_plan_warns_only_if_told_not_to_wait(self):
        for flag, count in (("", 0), ("--wait-again", 0), ("--no-wait-again", 1)):
            plan = self.heatlite(f"plan s -t t.yaml --simulate -f json {flag}").json
            self.assertEqual(count, len(plan["warnings"]), flag)

    def test_apply_and_restart_wait_by_default(self):
        self.assertTrue(self.waits("apply s -t t.yaml"))
        self.assertTrue(self.waits("restart s web"))

    def test_apply_and_restart_can_skip_the_wait(self):
        self.assertFalse(self.waits("apply s -t t.yaml --no-wait-again"))
        self.assertFalse(self.waits("restart s web --no-wait-again"))

    def test_a_saved_plan_keeps_the_choice(self):
        self.heatlite("plan s -t t.yaml --simulate --no-wait-again --out p.json")
        self.assertFalse(self.waits("apply s --plan p.json"))
