"""Signals, and commands that meet on one stack."""

import signal

from tests.functional.base import FunctionalTest, wait_for

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


class BusyStackTest(FunctionalTest):
    """Each test begins with an apply that has built a volume and is paused at a hook."""

    def setUp(self):
        super().setUp()
        self.name = self.stack_name()
        self.file = self.template({"first": VOLUME, "second": VOLUME | {"depends_on": "first"}})
        hooks = {"resources": {"second": {"hooks": "pre-create"}}}
        self.command = ("apply", self.name, "-t", self.file)
        self.command += ("-e", self.write("hook.yaml", {"resource_registry": hooks}))
        self.running = self.start_and_pause()

    def start_and_pause(self):
        running = self.start(*self.command)
        running.wait_for("paused until")
        wait_for(lambda: self.stack()["paused"], "the pause to be stored")
        return running

    def stack(self):
        return self.heatlite("show", self.name, "-f", "json").json

    def test_ctrl_c_stops_cleanly_and_the_same_command_continues(self):
        (first,) = self.volumes(self.name)
        self.running.process.send_signal(signal.SIGINT)
        self.assertIn("same command again", self.finish(self.running, status=1).stderr)
        self.assertEqual("CREATE_FAILED", self.stack()["stack_status"])
        again = self.start_and_pause()
        self.heatlite("hook", "clear", self.name, "second")
        self.finish(again)
        built = [volume.id for volume in self.volumes(self.name)]
        self.assertEqual(2, len(built))
        self.assertIn(first.id, built)

    def test_a_newer_apply_supersedes(self):
        self.assertEqual("CREATE_IN_PROGRESS", self.stack()["stack_status"])
        self.assertEqual("CREATE_COMPLETE", self.apply(self.name, self.file)["stack_status"])
        said = self.finish(self.running, status=1).stderr
        self.assertIn("superseded", said)
        self.assertNotIn("To continue", said)
        self.assertEqual(2, len(self.volumes(self.name)))

    def test_a_delete_stops_the_apply_and_removes_what_it_made(self):
        self.delete(self.name)
        self.finish(self.running, status=1)
        self.assertEqual([], self.volumes(self.name))

    def test_commands_that_are_turned_away_disturb_nothing(self):
        self.assertIn("another command", self.heatlite("check", self.name, status=1).stderr)
        self.heatlite("delete", self.name, status=2)
        self.heatlite("hook", "clear", self.name, "second", "--pre-update", status=2)
        self.heatlite("hook", "clear", self.name, "second", "--pre-create")
        self.finish(self.running)

    def test_cancel_keeps_what_was_built(self):
        self.heatlite("cancel", self.name)
        self.assertIn("cancelled", self.finish(self.running, status=1).stderr)
        self.assertEqual(1, len(self.volumes(self.name)))

    def test_cancel_can_roll_back(self):
        self.heatlite("cancel", self.name, "--rollback")
        self.assertIn("ROLLBACK_COMPLETE", self.finish(self.running, status=1).stdout)
        self.assertEqual([], self.volumes(self.name))
