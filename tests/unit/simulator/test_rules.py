"""Rules that the contract suite cannot ask of a shared cloud."""

from hypothesis import given, settings
from hypothesis import strategies as st

from heatlite.simulator import Timings
from tests.unit.simulator.base import SimulatorTest


class QuotaTest(SimulatorTest):
    def test_each_service_refuses_in_its_own_way(self):
        self.simulator.knobs.quotas.update(cores=0, gigabytes=1, network=0)
        network = self.user.call("neutron", "POST", "/networks", {"network": {}})
        for status, words, reply in (
            (403, "Quota exceeded for cores", self.user.ask_for_server()),
            (413, "exceeds allowed gigabytes quota", self.user.ask_for_volume(size=2)),
            (409, "OverQuota", network),
        ):
            self.assertEqual(status, reply.status_code)
            self.assertIn(words, reply.text)
        self.assert_empty()

    def test_a_refusal_halfway_uses_nothing_up(self):
        self.simulator.knobs.quotas.update(port=0)
        self.assertEqual(403, self.user.ask_for_server().status_code)
        self.assertEqual(0, self.user.get("nova", "/limits")["absolute"]["totalInstancesUsed"])
        self.assert_empty()

    def test_a_quota_is_free_again_once_the_object_has_gone(self):
        self.simulator.knobs.quotas.update(instances=1)
        self.user.call("nova", "DELETE", f"/servers/{self.server()}")
        self.assertEqual(403, self.user.ask_for_server().status_code)
        self.wait()
        self.assertEqual(202, self.user.ask_for_server().status_code)

    def test_a_boot_volume_beyond_the_quota_fails_the_build(self):
        self.simulator.knobs.quotas.update(volumes=0)
        mapping = {"source_type": "blank", "destination_type": "volume", "volume_size": 1}
        server = self.user.get("nova", f"/servers/{self.server(block_device_mapping_v2=[mapping])}")
        self.assertIn("VolumeLimitExceeded", server["fault"]["message"])


class ServerTest(SimulatorTest):
    def read(self, server_id):
        return self.user.get("nova", f"/servers/{server_id}")

    def test_a_soft_deleted_server_keeps_its_port_until_it_is_forced_or_reclaimed(self):
        self.simulator.knobs.soft_delete = 600
        forced, reclaimed = self.server(), self.server()
        for server_id in (forced, reclaimed):
            self.user.call("nova", "DELETE", f"/servers/{server_id}")
        self.wait()
        self.assertEqual(
            ("SOFT_DELETED", 2), (self.read(forced)["status"], len(self.held("ports")))
        )
        self.assertEqual([], self.user.get("nova", "/servers"))
        self.user.act(forced, "forceDelete")
        self.wait()
        self.assertEqual([reclaimed], list(self.held("servers")))
        self.wait(600)
        self.assert_empty()

    def test_the_status_can_lag_behind_a_resize(self):
        self.simulator.timings = Timings(status_lag=2, resize=2)
        server_id, statuses = self.server(), []
        self.user.act(server_id, "resize", {"flavorRef": "84"})
        for _ in range(3):
            statuses.append(self.read(server_id)["status"])
            self.wait(2)
        self.assertEqual(["ACTIVE", "RESIZE", "VERIFY_RESIZE"], statuses)

    def test_addresses_lag_behind_interfaces(self):
        server_id = self.server(networks="none")
        self.user.call(
            "nova", "POST", f"/servers/{server_id}/os-interface", {"interfaceAttachment": {}}
        )
        self.assertEqual({}, self.read(server_id)["addresses"])
        self.wait(Timings().address_lag)
        self.assertEqual(["private"], list(self.read(server_id)["addresses"]))

    def test_a_server_must_choose_among_several_networks(self):
        self.user.call("neutron", "POST", "/networks", {"network": {}})
        self.assertEqual(409, self.user.ask_for_server().status_code)

    def test_microversions_are_compared_as_pairs(self):
        self.simulator.knobs.microversions["compute"] = "2.20"
        for version, status in (("2.3", 200), ("2.20", 200), ("2.100", 406), ("two", 400)):
            headers = {"OpenStack-API-Version": f"compute {version}"}
            self.assertEqual(
                status, self.user.call("nova", "GET", "/servers", headers=headers).status_code
            )

    def test_a_multiattach_volume_stays_in_use_while_one_server_has_it(self):
        self.simulator.add("volume type", "shared", extra_specs={"multiattach": "<is> True"})
        shared, plain = self.volume(volume_type="shared"), self.volume()
        first, second = self.server(), self.server()
        for volume_id, statuses in ((shared, [200, 200]), (plain, [200, 400])):
            self.assertEqual(
                statuses, [self.user.attach(s, volume_id).status_code for s in (first, second)]
            )
        self.wait()
        self.user.call("nova", "DELETE", f"/servers/{first}/os-volume_attachments/{shared}")
        self.wait()
        volume = self.held("volumes")[shared]
        self.assertEqual("in-use", volume["status"])
        self.assertEqual([second], [one["server_id"] for one in volume["attachments"]])

    def test_a_stopped_server_stays_stopped_through_a_resize(self):
        server_id = self.server()
        for action, value, status in (
            ("os-stop", None, "SHUTOFF"),
            ("resize", {"flavorRef": "84"}, "VERIFY_RESIZE"),
            ("confirmResize", None, "SHUTOFF"),
            ("os-start", None, "ACTIVE"),
        ):
            self.user.act(server_id, action, value)
            self.wait()
            self.assertEqual(status, self.read(server_id)["status"])


class VolumeTest(SimulatorTest):
    def test_a_retype_brings_the_new_types_features(self):
        self.simulator.add("volume type", "shared", extra_specs={"multiattach": "<is> True"})
        path = f"/volumes/{self.volume()}"
        self.user.call("cinder", "POST", f"{path}/action", {"os-retype": {"new_type": "shared"}})
        self.assertEqual("retyping", self.user.get("cinder", path)["status"])
        self.wait()
        volume = self.user.get("cinder", path)
        self.assertEqual(("shared", True), (volume["volume_type"], volume["multiattach"]))

    def test_a_backup_passes_on_metadata_and_a_clone_does_not(self):
        source = self.volume(size=2, metadata={"a": "1"})
        reply = self.user.call("cinder", "POST", "/backups", {"backup": {"volume_id": source}})
        backup_id = reply.json()["backup"]["id"]
        self.wait()
        for origin, metadata in (
            ({"source_volid": source}, {}),
            ({"backup_id": backup_id}, {"a": "1", "src_backup_id": backup_id}),
        ):
            copy = self.user.get("cinder", f"/volumes/{self.volume(size=None, **origin)}")
            self.assertEqual((2, metadata), (copy["size"], copy["metadata"]))


class PagingTest(SimulatorTest):
    def test_links_lead_through_every_match_once(self):
        servers = [self.server(tags=[tag]) for tag in "abaaba"]
        self.simulator.knobs.page_size = 2
        page, seen = self.user.call("nova", "GET", "/servers?tags=a").json(), []
        while page["servers"]:
            seen.append([server["id"] for server in page["servers"]])
            page = self.user.http.get(page["servers_links"][0]["href"]).json()
        self.assertEqual([[servers[5], servers[3]], [servers[2], servers[0]]], seen)


_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.sampled_from(["", "a", "42", "volume", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["uuid", "port", "name", "ip_address"]), inner, max_size=2
        )
    ),
    max_leaves=3,
)
_FIELDS = {
    "server": "name imageRef flavorRef networks key_name security_groups block_device_mapping_v2 tags",
    "volume": "size name metadata volume_type snapshot_id imageRef",
    "port": "network_id fixed_ips security_groups device_id device_owner mac_address qos_policy_id",
}


class BadInputTest(SimulatorTest):
    def test_no_request_breaks_the_cloud(self):
        network_id = self.user.get("neutron", "/networks?name=private")[0]["id"]

        def ask_for_port(**fields):
            return self.user.call(
                "neutron", "POST", "/ports", {"port": {"network_id": network_id, **fields}}
            )

        askers = {
            "server": self.user.ask_for_server,
            "volume": self.user.ask_for_volume,
            "port": ask_for_port,
        }
        places = [(noun, field) for noun, fields in _FIELDS.items() for field in fields.split()]

        @settings(max_examples=120, derandomize=True, database=None, deadline=None)
        @given(st.sampled_from(places), _VALUES)
        def check(place, value):
            noun, field = place
            self.assertLess(askers[noun](**{field: value}).status_code, 500)
            self.wait()
            self.assertEqual(200, self.user.call("nova", "GET", "/limits").status_code)

        check()
        self.assertEqual(200, self.user.call("nova", "GET", "/servers/detail").status_code)
