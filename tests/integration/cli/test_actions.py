import errno

import mock

from tests.integration.cli.base import CommandTest, fake, volume


class ActionsTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({"v": volume(), "a": fake(), "b": fake(value={"get_resource": "a"})})
        self.heatlite("apply s -t t.yaml --simulate")

    def state_after(self, line, status=0):
        return self.heatlite(f"{line} --simulate -f json", status).json["stack_status"]

    def test_suspend_resume_and_check(self):
        for action in ("suspend", "resume", "check"):
            self.assertEqual(f"{action.upper()}_COMPLETE", self.state_after(f"{action} s"))
        self.assertIn("not suspended", self.heatlite("resume s --simulate", status=2).stderr)

    def test_restart_replaces_dependants_too_and_asks_first(self):
        before = {path: self.physical_id(path) for path in "vab"}
        self.heatlite("restart s a --simulate", status=2)
        self.heatlite("restart s a --simulate --yes")
        self.assertEqual(["v"], [path for path in before if self.physical_id(path) == before[path]])

    def test_marking_and_resetting(self):
        self.heatlite("mark-unhealthy s v 'bad disk'")
        (change,) = self.heatlite("plan s --existing --simulate -f json").json["changes"]
        self.assertEqual(("v", "replace"), (change["path"], change["action"]))
        self.assertIn("bad disk", change["reasons"][0])
        self.heatlite("mark-unhealthy s v --reset")
        self.heatlite("plan s --existing --simulate --exit-code")

    def test_snapshots(self):
        self.assertEqual("SNAPSHOT_COMPLETE", self.state_after("snapshot create s --name one"))
        self.assertEqual(
            ["one"], [s["name"] for s in self.heatlite("snapshot list s -f json").json]
        )
        self.assertIn("ERASES", self.heatlite("snapshot restore s one --simulate", 2).stderr)
        self.assertEqual("RESTORE_COMPLETE", self.state_after("snapshot restore s one -y"))
        self.heatlite("snapshot delete s one --simulate", status=2)
        self.heatlite("snapshot delete s one --simulate -y")
        self.assertEqual([], self.heatlite("snapshot list s -f json").json)

    def test_a_snapshot_without_a_name_is_given_one(self):
        said = self.heatlite("snapshot create s --simulate").stderr
        (snapshot,) = self.heatlite("snapshot list s -f json").json
        self.assertIn(f"name is {snapshot['name']}.", said)

    def test_abandon_and_adopt(self):
        original = self.physical_id("v")
        self.heatlite("abandon s --output-file s.json --simulate -y")
        self.assertEqual(0o600, (self.folder / "s.json").stat().st_mode & 0o777)
        self.assertEqual([], self.heatlite("list -f json").json)
        self.assertEqual("CREATE_COMPLETE", self.state_after("adopt new --adopt-file s.json"))
        self.assertEqual(original, self.physical_id("v", "new"))

    def test_a_stack_is_kept_if_its_data_cannot_be_written(self):
        self.write("taken.json", "precious")
        self.heatlite("abandon s --output-file taken.json --simulate -y", status=2)
        self.heatlite("abandon s --output-file no/folder.json --simulate -y", status=1)
        with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
            said = self.heatlite("abandon s --output-file s.json --simulate -y", status=1).stderr
        self.assertIn("cannot write s.json: No space left", said)
        self.assertEqual(
            {".local", "t.yaml", "taken.json"}, {p.name for p in self.folder.iterdir()}
        )
        self.assertEqual("precious", (self.folder / "taken.json").read_text())
        self.assertEqual("CREATE_COMPLETE", self.state_after("show s"))

    def test_adopt_refuses_other_data(self):
        for text in ("not json", "[]", "{}", "[" * 100_000):
            self.write("s.json", text)
            self.heatlite("adopt new --adopt-file s.json --simulate", status=2)

    def test_drift_and_repair(self):
        self.assertEqual([], self.heatlite("drift s --simulate --exit-code -f json").json)
        lost = self.physical_id("v")
        self.delete_behind_its_back("volumes", lost)

        (found,) = self.heatlite("drift s --simulate --exit-code -f json", status=3).json
        self.assertEqual(("v", True), (found["path"], found["deleted"]))
        self.assertIn(f"{lost}) was deleted", self.heatlite("drift s --simulate").stdout)
        self.assertEqual("CHECK_FAILED", self.state_after("check s", status=1))
        self.heatlite("apply s --repair --simulate")
        self.assertNotEqual(lost, self.physical_id("v"))
        self.heatlite("drift s --simulate --exit-code")

    def test_messages_need_a_running_operation(self):
        self.assertIn("nothing is running", self.heatlite("cancel s", status=2).stderr)
        self.assertIn("not paused", self.heatlite("hook clear s a", status=2).stderr)
