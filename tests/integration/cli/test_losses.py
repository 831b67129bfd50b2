"""The commands that could lose something refuse, ask or say so."""

import contextlib
import os
import shutil

from heatlite.simulator import Simulator
from heatlite.store.lock import FileLock
from tests.integration.cli.base import CommandTest, fake, volume
from tests.unit.engine.base import ref, server
from tests.unit.engine.parts import disk, kept, network, of, port, scaling, subnet

APPLY = "apply s -t t.yaml --simulate"


class LossTest(CommandTest):
    def apply(self, resources, flags="", status=0):
        self.template(resources)
        return self.heatlite(f"{APPLY} {flags}", status=status)

    def test_a_plan_refuses_two_subnets_of_one_range(self):
        self.apply({"net": network(), "older": subnet()})
        self.template({"net": network(), "newer": subnet(), "older": subnet()})
        for line in ("plan s -t t.yaml --simulate", f"{APPLY} --yes"):
            self.assertRegex(self.heatlite(line, status=2).stderr, "(?s)newer.*older")

    def test_a_scale_in_leaves_a_protected_volume(self):
        self.apply({"data": volume(), **scaling(server(**disk(ref("data"), goes_along=True)))})
        self.heatlite("protect s data")
        self.assertIn("protected", self.heatlite("signal s down --simulate", status=2).stderr)
        self.heatlite("drift s --simulate --exit-code")

    def test_unprotect_does_not_reach_a_longer_name(self):
        self.apply({"db": volume(), "db.backup": volume()})
        self.heatlite("protect s")
        self.heatlite("unprotect s db")
        self.assertIn("protected", self.apply({"db": volume()}, "--yes", status=2).stderr)

    def test_a_timeline_keeps_a_dotted_name_apart(self):
        self.template({"data": fake(wait_secs=1)}, "db.yaml")
        self.apply({"db": of("db.yaml"), "db.data": fake(wait_secs=9)})
        timeline = self.heatlite("timeline s -f json").json
        self.assertEqual(['"db.data"'], timeline["critical_path"])
        self.assertEqual(set(self.resources()), {one["path"] for one in timeline["resources"]})

    def test_delete_lists_the_network_that_a_retained_subnet_needs(self):
        self.apply({"net": network(), "sub": kept(subnet())})
        ids = [self.physical_id(path) for path in ("net", "sub")]
        result = self.heatlite("delete s --yes --simulate")
        for one in ids:
            self.assertIn(one, result.stdout + result.stderr)

    def test_the_earlier_template_needs_no_consent_after_a_failed_move(self):
        self.apply({"data": volume()})
        data, failing = self.physical_id("data"), fake(fail=True) | {"depends_on": "disk"}
        self.write("moves.yaml", {"disk": "data"})
        self.apply({"disk": volume(), "bad": failing}, "--moves moves.yaml", status=1)
        self.apply({"data": volume()})
        self.assertEqual(data, self.physical_id("data"))

    def test_the_restart_of_a_subnet_in_use_is_refused_and_leaves_no_mark(self):
        self.apply({"net": network(), "sub": subnet(), "p": port(network=ref("net"))})
        self.heatlite("restart s sub --yes --simulate", status=2)
        self.heatlite("plan s -t t.yaml --simulate --exit-code")

    def test_apply_existing_continues_a_failed_adopt(self):
        self.apply({"v": volume(), "password": of("OS::Heat::RandomString")})
        before = self.physical_id("v")
        self.heatlite("abandon s --output-file a.json --yes --simulate")
        self.set_volume(before, "error")
        self.heatlite("adopt s --adopt-file a.json --yes --simulate", status=1)
        self.set_volume(before, "available")
        self.heatlite("apply s --existing --simulate")
        self.assertEqual(before, self.physical_id("v"))

    def set_volume(self, volume_id, status):
        path = self.folder / ".local/state/heatlite/simulator.db"
        with contextlib.closing(Simulator(path, now=self.clock.time)) as simulator:
            simulator.set("volumes", volume_id, status=status)

    def test_an_apply_after_db_restore_makes_no_duplicate(self):
        self.apply({"a": volume()}, "--state-dir new")
        self.heatlite("db backup old.db --state-dir new")
        self.apply({"a": volume(), "b": volume()}, "--state-dir new")
        shutil.copytree("new", "old", ignore=shutil.ignore_patterns("heatlite.db*"))
        self.heatlite("db restore old.db --state-dir old")
        refusal = self.heatlite(f"{APPLY} --yes --state-dir old", status=2).stderr
        self.assertIn('"b": {id:', refusal)

    def test_a_command_that_does_not_let_go_is_named_and_not_awaited_for_ever(self):
        self.apply({"a": fake()})
        lock = FileLock(self.folder / ".local/state/heatlite/locks", "s")
        self.assertTrue(lock.try_acquire())
        self.addCleanup(lock.release)
        for line, status in ((APPLY, 1), ("delete s --yes", 1), ("suspend s", 1)):
            self.assertIn(f"process {os.getpid()}", self.heatlite(line, status=status).stderr)
        self.assertLess(self.clock.elapsed, 600)
