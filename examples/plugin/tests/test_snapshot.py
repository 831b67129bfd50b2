import unittest

from heatlite.testing import check_lifecycle


class VolumeSnapshotTest(unittest.TestCase):
    def test_nothing_is_leaked_or_made_twice(self):
        attributes = check_lifecycle(
            "Example::Cinder::Snapshot",
            {"volume_id": {"get_resource": "data"}},
            resources={"data": {"type": "OS::Cinder::Volume", "properties": {"size": 2}}},
        )
        self.assertEqual({"size": 2}, attributes)
