"""What plugin authors get wrong, and whether the kit tells them."""

import sys
import tempfile
from pathlib import Path

import mock
import testtools
from stevedore import ExtensionManager

from heatlite.plugin import Resource
from heatlite.scheduler import TaskRunner, now
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab, check_lifecycle

TEMPLATE = {"resources": {"r": {"type": "Test::It"}}}


class Disk(Resource):
    service = "block-storage"
    resumable = True

    def make(self, **options):
        return self.cloud.storage.client.volumes.create(1, **options)

    def handle_create(self):
        return self.once(lambda marker: self.make(metadata=marker.metadata).id)

    def check_create_complete(self, volume_id):
        return self.cloud.storage.volumes.reached(volume_id, "available", via={"creating"})

    def find_marked(self, marker, key):
        return self.cloud.storage.volumes.marked(marker)

    def handle_delete(self):
        volumes = self.cloud.storage.volumes
        yield from volumes.until_status(self.physical_id, "available", "deleting", via={"creating"})
        volumes.delete(self.physical_id)
        yield from volumes.until_gone(self.physical_id)


class MistakeTest(testtools.TestCase):
    def assert_fails(self, kind, cause):
        with Lab(types={"Test::It": kind}) as lab:
            self.assertIn(f"r: {cause}", lab.apply(TEMPLATE).record.reason)
            self.assertEqual("CREATE_FAILED", lab.resources()["r"].state)
            self.assertEqual("DELETE_COMPLETE", lab.delete().record.state)
            self.assertEqual({}, lab.leaks())

    def test_remembering_what_is_not_json_fails_the_resource(self):
        class Forgetful(Resource):
            def handle_create(self):
                self.remember("seen", {1, 2})

        self.assert_fails(Forgetful, "cannot remember 'seen'")

    def test_an_object_in_place_of_its_id_fails_the_resource_and_is_not_lost(self):
        class Returning(Disk):
            def handle_create(self):
                return self.once(lambda marker: self.make(metadata=marker.metadata))

        class Assigning(Resource):
            def handle_create(self):
                self.physical_id = {"id": "x"}

        self.assert_fails(Returning, "an object's id must be a string, not Volume")
        self.assert_fails(Assigning, "an object's id must be a string, not dict")

    def test_a_check_needs_no_handler(self):
        with Lab() as lab:
            end = now() + 30

            class Waiting(Resource):
                def check_create_complete(self, cookie):
                    return now() >= end

            TaskRunner(Waiting("w").create)()
            self.assertGreaterEqual(lab.clock.elapsed, 30)

    def test_a_plugin_that_fails_to_import_disables_only_its_own_type(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "broken_plugin.py").write_text("import no_such_module")
        (info := folder / "broken_plugin-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: broken-plugin\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[heatlite.resources]\nTest::It = broken_plugin:It")
        self.enterContext(mock.patch.object(sys, "path", [str(folder), *sys.path]))
        self.enterContext(mock.patch.dict(ExtensionManager.ENTRY_POINT_CACHE, clear=True))
        with Lab() as lab:
            error = self.assertRaises(TemplateError, lab.apply, TEMPLATE)
            self.assertRegex(str(error), "'Test::It' is disabled.*no_such_module")
            stack = lab.apply({"resources": {"r": {"type": "OS::Heat::None"}}})
            self.assertEqual("CREATE_COMPLETE", stack.record.state)


class LifecycleCheckTest(testtools.TestCase):
    def assert_caught(self, complaint, kind):
        error = self.assertRaises(AssertionError, check_lifecycle, kind, {})
        self.assertRegex(str(error), complaint)

    def test_a_delete_that_does_not_wait_is_a_leak(self):
        class Hasty(Disk):
            def handle_delete(self):
                self.cloud.storage.volumes.delete(self.physical_id)

        self.assert_caught("^the delete leaked", Hasty)

    def test_a_create_without_once_leaks_after_a_crash(self):
        class Careless(Disk):
            def handle_create(self):
                self.physical_id = self.make().id
                return self.physical_id

        self.assert_caught("^after a crash.* leaked", Careless)
