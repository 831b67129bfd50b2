from tests.integration.resources.heat_base import HeatTypeTest, resource
from tests.unit.engine.base import ref, stack, volume


def kind(**properties):
    return resource("OS::Cinder::VolumeType", name="gold", **properties)


def encryption(volume_type):
    return resource("OS::Cinder::EncryptedVolumeType", volume_type=volume_type, provider="luks")


class VolumeTypeTest(HeatTypeTest):
    def test_a_volume_of_an_encrypted_private_type_is_encrypted_and_goes_first(self):
        parts = {"t": kind(is_public=False), "e": encryption(ref("t"))}
        self.apply(stack(**parts, v=volume(volume_type=ref("e"))))
        (made,) = self.lab.simulator.inventory()["volumes"].values()
        self.assertEqual(("gold", True), (made["volume_type"], made["encrypted"]))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_a_type_and_an_encryption_that_exist_are_left_alone(self):
        client = self.lab.cloud.storage.client
        theirs = client.volume_types.create("gold")
        client.volume_encryption_types.create(
            theirs, {"provider": "luks", "control_location": "front-end"}
        )
        before = self.lab.simulator.inventory()
        for subject in (kind(), encryption("gold")):
            self.lab.simulator.inject("block-storage", "POST", drop="after", count=1)
            self.assertIn("already exists", self.failure(stack(it=subject)))
            self.assertFalse(self.lab.delete().failed)
            self.assertEqual(before, self.lab.simulator.inventory())

    def test_projects_are_granted_and_revoked(self):
        projects = {name: resource("OS::Keystone::Project") for name in "ab"}
        for name in projects:
            self.apply(stack(**projects, t=kind(is_public=False, projects=[ref(name)])))
            access = self.lab.cloud.storage.client.volume_type_access.list(self.ids()["t"])
            self.assertEqual([self.ids()[name]], [one.project_id for one in access])

    def test_a_public_type_takes_no_projects(self):
        self.assertIn("need is_public: false", self.refusal(stack(t=kind(projects=["demo"]))))
