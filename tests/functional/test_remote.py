"""An operation with `--remote` outlasts both its client and its engine."""

import signal

from tests.functional.base import FunctionalTest, wait_for

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


class LossTest(FunctionalTest):
    """Each test begins with an update that replaces a volume, and is paused at a hook."""

    is_remote = True

    def setUp(self):
        super().setUp()
        self.name = self.stack_name()
        self.apply(self.name, self.template({"old": VOLUME}))
        file = self.template({"first": VOLUME, "second": VOLUME | {"depends_on": "first"}})
        hooks = {"resource_registry": {"resources": {"second": {"hooks": "pre-create"}}}}
        self.command = ("apply", self.name, "-t", file, "-e", self.write("hook.yaml", hooks))
        self.command += ("--yes", "--remote")
        self.running = self.start(*self.command)
        self.running.wait_for("paused until")
        wait_for(lambda: self.stack()["paused"], "the pause to be stored")

    def stack(self):
        return self.heatlite("show", self.name, "-f", "json").json

    def go_on(self, running):
        self.heatlite("hook", "clear", self.name, "second")
        said = self.finish(running)
        self.assertIn("UPDATE_COMPLETE", said.stdout)
        stored = {
            path: one["physical_resource_id"] for path, one in self.resources(self.name).items()
        }
        self.assertEqual(["first", "second"], sorted(stored))
        self.assertEqual(sorted(stored.values()), sorted(v.id for v in self.volumes(self.name)))
        self.assertFalse(self.state_dir.exists())
        return said.stderr

    def test_the_same_command_attaches_again_after_its_client_is_killed(self):
        self.running.kill()
        self.assertEqual("UPDATE_IN_PROGRESS", self.stack()["stack_status"])
        again = self.start(*self.command)
        again.wait_for("paused until")
        said = self.go_on(again)
        self.assertIn("attaching", said)
        # It is told all from the start, and has not begun the work again.
        self.assertEqual(1, said.count("[first] CREATE_COMPLETE"))
        events = self.heatlite("events", self.name).stdout
        self.assertEqual(1, events.count(f"[{self.name}] UPDATE_IN_PROGRESS"))

    def lose_engine(self, number):
        self.engine.process.send_signal(number)
        self.engine.finish()
        self.running.wait_for("this waits for it")
        self.start_engine(self.engine_port)
        wait_for(lambda: self.running.stderr.count("paused until") == 2, "the next engine")
        wait_for(lambda: self.stack()["paused"], "the pause to be stored")
        self.assertIn("[old] DELETE_COMPLETE", self.go_on(self.running))

    def test_the_client_sees_it_through_when_the_engine_is_killed(self):
        self.lose_engine(signal.SIGKILL)

    def test_the_client_sees_it_through_when_the_engine_is_stopped(self):
        self.lose_engine(signal.SIGTERM)

    def test_ctrl_c_while_the_engine_is_away_stops_it_once_there_is_one(self):
        self.engine.kill()
        self.running.wait_for("this waits for it")
        self.running.process.send_signal(signal.SIGINT)
        self.running.wait_for("has not heard")
        self.start_engine(self.engine_port)
        self.assertIn("was interrupted", self.finish(self.running, status=1).stderr)
        self.assertEqual("UPDATE_FAILED", self.stack()["stack_status"])
