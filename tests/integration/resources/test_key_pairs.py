import base64
import contextlib
import itertools
from unittest import mock

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from heatlite.errors import Refused
from heatlite.resources.nova.key_pair import KeyPair
from heatlite.scheduler import green
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, server, stack, thing

ONE, TWO = (f"ssh-ed25519 {base64.b64encode(bytes([n]) * 51).decode()}" for n in (1, 2))


def key(**properties):
    return resource("OS::Nova::KeyPair", **{"name": "mine", "public_key": ONE, **properties})


class KeyPairTest(HeatTypeTest):
    def keys(self):
        found = self.lab.simulator.inventory()["keypairs"]
        return {name: one["public_key"] for name, one in found.items()}

    def upload(self, public_key):
        self.lab.cloud.compute.client.keypairs.create("mine", public_key)

    def generated(self, **properties):
        made = key(public_key="", **properties)
        return self.outputs({"k": made}, all=attr("k"))["all"]

    def test_a_generated_private_key_fits_the_public_key_that_nova_has(self):
        found = self.generated(save_private_key=True)
        private = serialization.load_pem_private_key(found["private_key"].encode(), None)
        public = serialization.load_ssh_public_key(self.keys()["mine"].encode())
        self.assertEqual(private.public_key(), public)
        self.assertEqual(self.keys()["mine"], found["public_key"])

    def test_a_generated_certificate_comes_with_its_key(self):
        found = self.generated(type="x509", save_private_key=True)
        private, inner, _ = pkcs12.load_key_and_certificates(
            base64.b64decode(found["private_key"]), None
        )
        certificate = x509.load_pem_x509_certificate(self.keys()["mine"].encode())
        self.assertEqual((certificate, certificate.public_key()), (inner, private.public_key()))

    def test_a_private_key_is_not_kept_unless_asked_for(self):
        self.assertEqual("", self.generated()["private_key"])
        self.assertEqual({}, self.lab.resources()["k"].secret_data)

    def test_a_private_key_is_in_no_plan_request_or_file(self):
        made = {"k": key(public_key=None, save_private_key=True), "t": thing()}
        line = self.outputs(made, key=attr("k", "private_key"))["key"].splitlines()[1]
        plan = self.lab.plan(stack(**made | {"t": thing(label=attr("k", "private_key"))}))
        self.assertIn("label", str(plan.changes))
        self.assertNotIn(line[:24], str((plan.changes, self.lab.simulator.calls)))
        for file in self.lab.folder.glob("*.db*"):
            self.assertNotIn(line.encode(), file.read_bytes())

    def test_a_server_gets_the_key_by_reference(self):
        self.apply(stack(k=key(), s=server(key_name=ref("k"))))
        (made,) = self.lab.simulator.inventory()["servers"].values()
        self.assertEqual("mine", made["key_name"])

    def test_sweep_a_key_that_exists_is_never_taken_even_if_it_is_the_same(self):
        self.upload(ONE)
        self.assertIn("there is a key pair 'mine' already", self.failure(stack(k=key())))
        for step in range(6):
            self.lab.crash(step, lambda: self.lab.apply(stack(k=key())))
            self.assertFalse(self.lab.delete().failed)
            self.assertEqual({"mine": ONE}, self.keys())
            self.failure(stack(k=key()))

    def test_a_key_that_took_the_name_later_is_not_deleted(self):
        self.apply(stack(k=key()))
        self.lab.cloud.compute.client.keypairs.delete("mine")
        self.upload(TWO)
        self.assertTrue(self.lab.engine.drift("test"))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"mine": TWO}, self.keys())

    def test_the_same_key_that_was_uploaded_again_is_not_deleted(self):
        self.apply(stack(k=key()))
        self.lab.cloud.compute.client.keypairs.delete("mine")
        self.lab.clock.advance(5)
        self.upload(ONE)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_the_drift_of_many_costs_one_list(self):
        self.apply(stack(**{f"k{n}": key(name=f"k{n}") for n in range(20)}))
        start = len(self.lab.simulator.calls)
        self.assertEqual([], self.lab.engine.drift("test"))
        paths = [call.path for call in self.lab.simulator.calls[start:] if "keypairs" in call.path]
        self.assertEqual(["/os-keypairs"], paths)

    def test_a_lost_request_or_reply_leaves_one_key_that_survives_an_update(self):
        for drop in ("before", "after"):
            self.lab.simulator.inject("compute", "POST", "keypairs", drop=drop, count=1)
            self.apply(stack(k=key()))
            self.apply(stack(k=key() | {"metadata": {"a": 1}}))
            self.assertEqual({"mine": ONE}, self.keys())
            self.lab.delete()
            self.assertEqual({}, self.keys())

    def test_the_same_key_that_was_uploaded_after_a_failed_create_is_not_deleted(self):
        self.lab.simulator.inject("compute", "POST", "keypairs", drop="before")
        self.failure(template({"k": key()}))
        self.lab.simulator.clear_faults()
        self.upload(ONE)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_long_after_a_crash_only_a_key_of_that_time_is_the_stacks(self):
        for step in itertools.count(1):
            if not self.lab.crash(step, lambda: self.apply(stack(k=key()))):
                break
            green.pause(600)
            if is_by_hand := not self.keys():
                self.upload(ONE)
            with contextlib.suppress(Refused):
                self.lab.delete()
            self.assertEqual({"mine": ONE} if is_by_hand else {}, self.keys())
            if is_by_hand:
                self.lab.cloud.compute.client.keypairs.delete("mine")

    def test_a_replacement_with_the_same_name_and_key_outlives_the_original(self):
        self.apply(stack(k=key()))
        self.apply(stack(renamed=key()))
        self.assertEqual({"mine": ONE}, self.keys())

    def test_a_rollback_brings_the_original_back(self):
        self.apply(stack(k=key()))
        failing = stack(k=key(public_key=TWO), t=thing(["k"], fail=True))
        self.assertEqual("ROLLBACK_COMPLETE", self.lab.apply(failing, rollback=True).record.state)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_a_retained_key_does_not_give_way(self):
        self.apply(stack(k=key() | {"deletion_policy": "Retain"}))
        self.assertIn("k is to be retained", self.refused(stack(k=key(public_key=TWO))))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_a_key_in_a_retained_stack_gives_way_only_to_a_successor_in_that_stack(self):
        kept = {"type": "child.yaml", "deletion_policy": "Retain"}
        self.apply(stack(old=kept), files={"child.yaml": stack(k=key(public_key=TWO))})
        self.apply(stack(old=kept), files={"child.yaml": stack(k=key())})
        self.assertIn("k is to be retained", self.refused(stack(k=key(public_key=TWO))))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_an_external_key_is_read_and_left_alone(self):
        self.upload(TWO)
        external = {"type": "OS::Nova::KeyPair", "external_id": "mine"}
        found = self.outputs({"k": external}, key=attr("k", "public_key"))
        self.lab.delete()
        self.assertEqual(({"key": TWO}, {"mine": TWO}), (found, self.keys()))

    def become_another_user(self):
        """Go on as `alt_demo`, in the same project."""
        simulator, keystone = self.lab.simulator, self.lab.cloud.rest("identity")
        (user,) = keystone.get("/v3/users", name="alt_demo")["users"]
        (role,) = keystone.get("/v3/roles", name="member")["roles"]
        grant = f"/v3/projects/{simulator.project_id}/users/{user['id']}/roles/{role['id']}"
        keystone.request("PUT", grant)
        config = simulator.cloud_config()
        config["auth"]["username"] = "alt_demo"
        self.enterContext(mock.patch.object(simulator, "cloud_config", return_value=config))
        self.lab.restart()

    def test_another_members_delete_fails_and_names_the_owner(self):
        self.apply(template({"k": key()}))
        owner = self.lab.cloud.session.access().user_id
        self.become_another_user()
        # The default in nova/policies/keypairs.py: the owner or an administrator.
        self.lab.simulator.inject("compute", path="os-keypairs", status=403)
        self.assertIn(f"belongs to user {owner}", self.lab.delete().record.reason)
        self.assertEqual({"mine": ONE}, self.keys())

    def test_a_user_who_is_allowed_to_deletes_the_owners_key_and_keeps_their_own(self):
        self.apply(template({"k": key()}))
        self.become_another_user()
        self.upload(TWO)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual([TWO], list(self.keys().values()))

    def test_another_users_identical_key_is_not_taken_for_an_interrupted_create(self):
        self.lab.simulator.inject("compute", "POST", "keypairs", drop="before")
        self.failure(template({"k": key()}))
        self.lab.simulator.clear_faults()
        self.become_another_user()
        self.upload(ONE)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual([ONE], list(self.keys().values()))

    def test_a_key_stored_without_its_creator_is_deleted_by_that_user(self):
        with mock.patch.object(KeyPair, "_choose_owner", lambda k: k.remember("name", "mine")):
            self.apply(template({"k": key()}))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.keys())

    def test_another_users_key_is_apart_from_ones_own(self):
        self.upload(TWO)
        self.apply(template({"u": resource("OS::Keystone::User"), "k": key(user=ref("u"))}))
        self.assertEqual({"mine": TWO, f"{self.ids()['u']}/mine": ONE}, self.keys())
        self.lab.delete()
        self.assertEqual({"mine": TWO}, self.keys())
