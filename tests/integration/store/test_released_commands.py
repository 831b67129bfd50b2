"""The command line goes on with the stacks and files that the last release has left."""

import json
import lzma
from hashlib import sha256
from pathlib import Path

import yaml

from tests.integration.cli.base import fake
from tests.integration.store.release import PASSWORD
from tests.integration.store.released_base import ReleasedCommandTest, at, cloud_ids

#: The resources of `dotted.yaml` that hold no others, by the file that defines each.
LEAVES = {
    ("cache",): "dotted.yaml",
    ("db.backup",): "dotted.yaml",
    ("db.data",): "dotted.yaml",
    ("db", "data"): "inner.yaml",
    ("db", "logs"): "inner.yaml",
    ("web.v1", "data"): "other.yaml",
    ("web.v1", "logs"): "other.yaml",
}


class Steps(ReleasedCommandTest):
    """Each step uses a stack of its own, so that a test can take several on one store."""

    def edited(self, file, edit):
        """Change the resources in a template, and return its former text."""
        text = Path(file).read_text()
        template = yaml.safe_load(text)
        edit(template["resources"])
        self.write(file, template)
        return text

    def protected(self, stack):
        """The resources whose removal a plan refuses."""
        found = set()
        for names, file in LEAVES.items():
            text = self.edited(file, lambda resources, name=names[-1]: resources.pop(name))
            status, said = self.attempt(f"plan {stack} -t dotted.yaml")
            self.assertEqual(2 if "protected" in said else 0, status, said)
            found |= {names} if status else set()
            self.write(file, text)
        return found

    def restores(self, stack):
        """For each restore that was asked of the cloud: the volume saved, and that written."""
        backups = self.objects(stack)
        return sorted(
            (backups[match[1]]["volume_id"], json.loads(body)["restore"]["volume_id"])
            for match, body in self.requests_like(r"POST .*/backups/(.*)/restore$")
            if match[1] in backups
        )

    def finish_replacement(self, stack, flags):
        old, data = self.recorded_id(stack, "server"), self.recorded_id(stack, "data")
        [new] = self.recorded_objects(stack) - {old, data}
        self.heatlite(f"apply {stack} {flags}")
        self.assert_settled(stack, "UPDATE_COMPLETE")
        self.assertEqual({new, data}, self.objects(stack).keys())

    def finish_rolling_update(self):
        members = {self.recorded_id("rolling", f"group.{index}") for index in "01"}
        self.assertEqual(3, len(self.objects("rolling")))
        self.heatlite("apply rolling -t group.yaml -P size=2")
        self.assert_settled("rolling", "UPDATE_COMPLETE")
        sizes = {key: one["size"] for key, one in self.objects("rolling").items()}
        self.assertEqual(dict.fromkeys(members, 2), sizes)
        self.assertIn("protected", self.heatlite("delete rolling --yes", status=2).stderr)

    def finish_abandon(self):
        self.heatlite("delete abandoning")
        self.assertNotIn("abandoning", self.stack_names())
        self.assertEqual(self.recorded_objects("abandoning"), self.objects("abandoning").keys())

    def apply_saved_plan(self):
        self.heatlite("apply planned --plan planned.plan")
        self.assert_settled("planned", "UPDATE_COMPLETE")
        self.assertEqual(self.recorded_id("planned", "data"), self.id_of("planned", "data"))
        self.assertNotIn(self.recorded_id("planned", "server"), self.objects("planned"))

    def restore_snapshot(self, stack):
        saved = sorted(o["volume_id"] for o in self.objects(stack).values() if "volume_id" in o)
        self.assertEqual(2, len(saved))
        self.assertIn("consent", self.heatlite(f"snapshot restore {stack} v1.0", status=2).stderr)
        self.heatlite(f"snapshot restore {stack} v1.0 --yes")
        self.assertEqual([(volume, volume) for volume in saved], self.restores(stack))
        self.assert_settled(stack, "RESTORE_COMPLETE")
        self.assertCountEqual(saved, cloud_ids(self.resources(stack).values()))

    def restore_backup(self):
        backup = lzma.decompress(Path("backup.db.xz").read_bytes())
        Path("backup.db").write_bytes(backup)
        self.heatlite("db restore backup.db")
        self.assertEqual(backup, Path("backup.db").read_bytes())

    def check_exceptions(self):
        expected = {("cache",), ("db", "logs"), ("web.v1", "data")}
        self.assertEqual(expected, self.protected("excepted"))

    def check_masking(self):
        salt = self.recording.facts["secretive"]["salt"]
        self.assertEqual(salt, self.heatlite("output secretive salt").stdout.strip())
        self.edited("secrets.yaml", lambda found: found["salted"]["properties"].update(value="x"))
        plan = "plan secretive -t secrets.yaml -P password=another-password"
        changes = self.heatlite(f"{plan} -f json").json["changes"]
        self.assertEqual({"login", "salted", "hash"}, {change["path"] for change in changes})
        secrets = (PASSWORD, "another-password", salt, sha256(PASSWORD.encode()).hexdigest())
        for line in (plan, f"{plan} -f json", "show secretive", "events secretive"):
            result = self.heatlite(line)
            for secret in secrets:
                self.assertNotIn(secret, result.stdout + result.stderr)

    def check_sealed_records(self):
        """Use what only the key opens: a stack's inputs, a begun plan and a snapshot's rows."""
        self.assertEqual(self.recording.facts.keys() - {"abandoned"}, self.stack_names())
        self.finish_replacement("begun", "--plan begun.plan")
        self.restore_snapshot("saved")

    def check_all_kinds(self):
        """Use each kind of thing that the store holds."""
        self.check_sealed_records()
        self.finish_replacement("replacing", "-t server-two.yaml")
        self.finish_rolling_update()
        self.finish_abandon()
        self.apply_saved_plan()
        self.check_exceptions()
        self.check_masking()


class InterruptedTest(Steps):
    def test_an_interrupted_stack_reads_failed(self):
        listed = {s["stack_name"]: s["stack_status"] for s in self.heatlite("list -f json").json}
        expected = {
            "creating": "CREATE_FAILED",
            **dict.fromkeys(("replacing", "moving", "rolling", "begun"), "UPDATE_FAILED"),
            **dict.fromkeys(("deleting", "abandoning"), "DELETE_FAILED"),
            "restoring": "RESTORE_FAILED",
        }
        self.assertEqual(expected, {name: listed[name] for name in expected})

    def test_a_create_finds_the_volume_whose_id_was_never_stored(self):
        self.heatlite("apply creating -t pair.yaml")
        self.assert_settled("creating", "CREATE_COMPLETE")
        self.assertEqual(self.recorded_objects("creating"), self.objects("creating").keys())

    def test_a_replacement_that_was_agreed_to_continues_without_a_question(self):
        self.finish_replacement("replacing", "-t server-two.yaml")

    def test_the_consent_to_a_replacement_covers_no_other_loss(self):
        self.edited("server-two.yaml", lambda resources: resources.pop("data"))
        refusal = self.heatlite("apply replacing -t server-two.yaml", status=2).stderr
        self.assertIn("consent", refusal)
        self.assertEqual(self.recorded_objects("replacing"), self.objects("replacing").keys())

    def test_an_update_with_moves_continues_and_keeps_the_moved_volume(self):
        self.heatlite("apply moving -t moved.yaml --moves moves.yaml")
        self.assert_settled("moving", "UPDATE_COMPLETE")
        self.assertEqual(self.recorded_id("moving", "old.disk"), self.id_of("moving", "db", "data"))
        self.assertEqual(self.recorded_objects("moving"), self.objects("moving").keys())

    def assert_moved_back(self, status):
        disk = self.recorded_id("moving", "old.disk")
        self.assertEqual(disk, self.id_of("moving", "old.disk"))
        self.assertEqual({disk}, self.objects("moving").keys())
        self.assert_settled("moving", status)

    def test_a_rollback_moves_a_volume_back_to_its_dotted_name(self):
        self.edited("moved.yaml", lambda resources: resources.update(bad=fake(fail=True)))
        self.heatlite("apply moving -t moved.yaml --rollback --yes", status=1)
        self.assert_moved_back("ROLLBACK_COMPLETE")

    def test_the_earlier_template_moves_a_volume_back_to_its_dotted_name(self):
        self.heatlite("apply moving -t unmoved.yaml --yes")
        self.assert_moved_back("UPDATE_COMPLETE")

    def test_a_rolling_update_of_a_protected_group_continues_and_deletes_its_spare(self):
        self.finish_rolling_update()

    def test_a_delete_continues_without_a_question(self):
        self.assertEqual(1, len(self.objects("deleting")))
        self.heatlite("delete deleting")
        self.assertNotIn("deleting", self.stack_names())
        self.assertEqual({}, self.objects("deleting"))

    def test_an_abandon_is_finished_by_a_delete_that_leaves_every_object(self):
        self.heatlite("abandon abandoning --output-file partial.json --yes", status=2)
        self.finish_abandon()
        self.heatlite("adopt abandoning --adopt-file abandoning.json")
        self.assertEqual(self.recorded_id("abandoning", "first"), self.id_of("abandoning", "first"))
        self.assertEqual(self.recorded_objects("abandoning"), self.objects("abandoning").keys())

    def test_a_restore_continues_without_a_question_and_attaches_the_volume_again(self):
        self.heatlite("snapshot restore restoring v1.0")
        self.assert_settled("restoring", "RESTORE_COMPLETE")
        data, server = (self.recorded_id("restoring", path) for path in ("data", "server"))
        objects = self.objects("restoring")
        self.assertEqual(self.recorded_objects("restoring"), objects.keys())
        self.assertEqual("in-use", objects[data]["status"])
        self.assertEqual("ACTIVE", objects[server]["status"])

    def test_a_plan_shows_that_a_restore_is_unfinished(self):
        status, said = self.attempt("plan restoring --existing --exit-code")
        self.assertIn(status, (2, 3), said)


class FailedUpdateTest(Steps):
    def test_the_repaired_template_keeps_the_new_server(self):
        self.finish_replacement("failed", "-t server-two.yaml --yes")

    def test_the_earlier_template_returns_to_the_original_server(self):
        self.heatlite("apply failed -t server-one.yaml --yes")
        self.assert_settled("failed", "UPDATE_COMPLETE")
        originals = {self.recorded_id("failed", path) for path in ("data", "server")}
        self.assertEqual(originals, self.objects("failed").keys())


class HistoryTest(Steps):
    def history(self, stack):
        found = self.heatlite(f"history {stack} -f json").json
        return [(one["revision"], one["action"], one["status"]) for one in found]

    def test_a_stack_begins_with_what_it_holds(self):
        self.assertEqual([(1, "CREATE", "COMPLETE")], self.history("planned"))
        self.assertIn("history began", self.heatlite("history planned --revision 1").stdout)
        self.heatlite("plan planned --revision 1 --exit-code")

    def test_after_a_failed_update_both_definitions_are_revisions_and_stay_so(self):
        before = [(1, "CREATE", "COMPLETE"), (2, "UPDATE", "FAILED")]
        self.assertEqual(before, self.history("failed"))
        self.heatlite("apply failed --revision 1 --yes")
        originals = {self.recorded_id("failed", path) for path in ("data", "server")}
        self.assertEqual(originals, self.objects("failed").keys())
        self.assertEqual([*before, (3, "UPDATE", "COMPLETE")], self.history("failed"))
        plan = self.heatlite("plan failed --revision 2").stdout
        self.assertIn("replace server", plan)


class SavedPlanTest(Steps):
    def test_a_plan_that_was_not_begun_is_carried_out_once(self):
        self.apply_saved_plan()
        self.heatlite("apply planned --plan planned.plan", status=2)

    def test_a_plan_that_was_begun_continues_and_is_then_spent(self):
        self.finish_replacement("begun", "--plan begun.plan")
        self.heatlite("apply begun --plan begun.plan", status=2)

    def test_a_plan_is_refused_once_its_stack_has_changed(self):
        self.edited("server-one.yaml", lambda resources: resources.update(extra=fake()))
        self.heatlite("apply planned -t server-one.yaml")
        self.heatlite("apply planned --plan planned.plan", status=2)
        self.assertEqual(self.recorded_objects("planned"), self.objects("planned").keys())


class ProtectionTest(Steps):
    """The release read each dot in a name as nesting. What that has protected stays protected,
    and what it has left out stays out."""

    def test_exceptions_within_a_protected_stack_stay_as_they_were(self):
        self.check_exceptions()
        self.assertIn("protected", self.heatlite("delete excepted --yes", status=2).stderr)

    def test_dotted_names_that_shared_the_protection_of_a_nested_stack_keep_it(self):
        self.assertEqual(LEAVES.keys() - {("cache",), ("db", "logs")}, self.protected("chosen"))

    def test_a_path_that_stood_for_two_resources_protects_both(self):
        self.assertEqual({("db.data",), ("db", "data")}, self.protected("ambiguous"))

    def test_the_protection_of_a_dotted_name_is_shown_and_can_be_lifted(self):
        shown = self.heatlite("show chosen -f json").json["protection"]
        self.assertTrue(at(shown, "web.v1"))
        path = '"web.v1"'
        self.heatlite(f"unprotect chosen '{path}'")
        self.assertEqual({("db.backup",), ("db.data",), ("db", "data")}, self.protected("chosen"))


class SnapshotTest(Steps):
    def test_a_restore_gives_each_volume_its_own_backup(self):
        self.restore_snapshot("saved")

    def test_a_restore_tells_a_dotted_name_from_a_nested_resource_with_the_same_path(self):
        self.restore_snapshot("twins")

    def test_backups_are_deleted_with_their_stack(self):
        [snapshot] = self.heatlite("snapshot list saved -f json").json
        self.assertEqual("v1.0", snapshot["name"])
        self.heatlite("delete saved --yes")
        self.assertEqual({}, self.objects("saved"))


class RecordsTest(Steps):
    def test_the_templates_that_built_the_stacks_change_nothing(self):
        for line in (
            "planned -t server-one.yaml",
            "saved -t later.yaml",
            "excepted -t dotted.yaml",
            f"secretive -t secrets.yaml -P password={PASSWORD}",
        ):
            self.heatlite(f"plan {line} --exit-code")

    def test_events_are_filed_under_the_paths_that_resources_have(self):
        events = self.heatlite("events excepted -f json").json
        paths = {event["path"]: event["physical_resource_id"] for event in events if event["path"]}
        resources = self.resources("excepted")
        self.assertEqual(resources.keys(), paths.keys())
        for names in LEAVES:
            self.assertEqual(at(resources, *names)["physical_resource_id"], at(paths, *names))

    def test_plans_mask_hidden_parameters_and_generated_secrets(self):
        self.check_masking()

    def test_an_abandon_file_is_adopted_with_its_objects_and_secrets(self):
        self.heatlite("adopt abandoned --adopt-file abandoned.json")
        for names in (("db", "data"), ("db.backup",)):
            expected = self.recorded_id("abandoned", ".".join(names))
            self.assertEqual(expected, self.id_of("abandoned", *names))
        self.assertEqual(self.recorded_objects("abandoned"), self.objects("abandoned").keys())
        salt = self.heatlite("output abandoned salt").stdout.strip()
        self.assertEqual(self.recording.facts["abandoned"]["salt"], salt)
        self.heatlite("plan abandoned -t abandoned.yaml --exit-code")


class MissingKeyTest(Steps):
    loses_key = True

    def test_an_upgrade_without_the_key_loses_nothing_once_the_key_is_back(self):
        self.check_all_kinds()


class BackupTest(Steps):
    def test_a_backup_fills_an_empty_store(self):
        (self.recording.state / "heatlite.db").unlink()
        self.restore_backup()
        self.check_all_kinds()


class MariaDBTest(Steps):
    on_mariadb = True

    def test_every_kind_of_stack_goes_on_after_an_upgrade(self):
        self.check_all_kinds()

    def test_a_backup_fills_an_empty_database(self):
        _, self.recording.database_url = self.mariadb.new_database()
        self.restore_backup()
        self.check_sealed_records()


class MissingKeyOnMariaDBTest(Steps):
    on_mariadb = loses_key = True

    def test_an_upgrade_without_the_key_loses_nothing_once_the_key_is_back(self):
        self.check_sealed_records()
