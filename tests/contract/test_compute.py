import base64

from tests.contract.base import NOBODY, ContractTest, reach, read, wait_for

_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()


def _addresses(server):
    return {one["addr"] for listed in read(server)["addresses"].values() for one in listed}


class ComputeTest(ContractTest):
    def post(self, path, body, version):
        return self.sdk.compute.post(path, json=body, microversion=version)

    def test_a_boot_request_is_checked_before_it_is_accepted(self):
        for words, options in (
            ("Can not find requested image", {"image": NOBODY}),
            ("Flavor none could not be found", {"flavor": "none"}),
            ("Invalid key_name provided", {"key_name": self.name}),
            (f"Network {NOBODY} could not be found", {"nics": [{"net-id": NOBODY}]}),
            (f"Port id {NOBODY} could not be found", {"nics": [{"port-id": NOBODY}]}),
            ("availability zone is not available", {"availability_zone": self.name}),
            ("is not of type 'string'", {"meta": {"a": 1}}),
            ("does not match", {"tags": ["a/b"]}),
        ):
            self.refused(400, words, self.boot, **options)
        self.assertEqual([], self.nova.servers.list(search_opts={"name": self.name}))

    def test_the_microversion_decides_which_fields_a_request_takes(self):
        server = {"name": self.name, "imageRef": NOBODY, "flavorRef": self.flavors["m1.nano"]}
        for version, fields, words in (
            ("2.36", {}, "Can not find requested image"),
            ("2.37", {}, "'networks' is a required property"),
            ("2.51", {"networks": "none", "tags": []}, "'tags' was unexpected"),
            ("2.56", {"networks": "none", "personality": []}, "Can not find requested image"),
            ("2.57", {"networks": "none", "personality": []}, "'personality' was unexpected"),
        ):
            self.assertIn(words, self.post("/servers", {"server": server | fields}, version).text)
        reply = self.post("/os-keypairs", {"keypair": {"name": self.name}}, "2.92")
        self.assertIn("'public_key' is a required property", reply.text)
        self.assertEqual(406, self.sdk.compute.get("/servers", microversion="2.999").status_code)

    def test_flavors_come_in_pages(self):
        self.assertEqual(2, len(self.nova.flavors.list(limit=2)))
        paged = [flavor.name for flavor in self.sdk.compute.flavors(limit=2)]
        self.assertEqual(sorted(self.flavors), sorted(paged))

    def test_a_key_pair_is_known_by_its_name(self):
        self.nova.keypairs.create(self.name, _KEY)
        self.addCleanup(self.nova.keypairs.delete, self.name)
        self.assertEqual(_KEY, self.nova.keypairs.get(self.name).public_key)
        self.assertIn(self.name, [key.name for key in self.nova.keypairs.list()])
        self.refused(409, "already exists", self.nova.keypairs.create, self.name, _KEY)

    def test_zones_and_limits_are_shown(self):
        zones = self.nova.availability_zones.list(detailed=False)
        self.assertIn("nova", [zone.zoneName for zone in zones])
        limits = {limit.name for limit in self.nova.limits.get().absolute}
        self.assertLessEqual({"maxTotalInstances", "totalCoresUsed", "maxTotalRAMSize"}, limits)

    def test_a_server_is_found_by_its_tag_from_boot_to_delete(self):
        servers = self.nova.servers
        server = self.boot(tags=[self.name], meta={"a": "1"}, nics=[{"net-id": self.network_id}])
        self.refused(409, "vm_state building", servers.delete_tag, server, self.name)
        self.assertEqual([server.id], [s.id for s in servers.list(search_opts={"tags": self.name})])
        built = reach(server, "ACTIVE", via="BUILD")
        for since, expected in ((built["created"], [server.id]), ("2999-01-01T00:00:00Z", [])):
            changed = servers.list(search_opts={"tags": self.name, "changes-since": since})
            self.assertEqual(expected, [one.id for one in changed])
        self.assertEqual("m1.nano", built["flavor"]["original_name"])
        self.assertNotIn("id", built["flavor"])
        old = self.nova_at("2.25").servers.get(server).to_dict()
        self.assertEqual(self.flavors["m1.nano"], old["flavor"]["id"])
        self.assertNotIn("tags", old)
        [port] = self.sdk.network.ports(device_id=server.id)
        self.assertEqual({port.fixed_ips[0]["ip_address"]}, _addresses(server))

        servers.update(server, name=f"{self.name}-2")
        servers.set_meta(server, {"b": "2"})
        servers.delete_meta(server, ["a"])
        servers.add_tag(server, "more")
        now = read(server)
        self.assertEqual((f"{self.name}-2", {"b": "2"}), (now["name"], now["metadata"]))
        self.assertEqual({self.name, "more"}, set(now["tags"]))

        servers.lock(server)
        try:
            self.refused(409, "is locked", servers.delete, server)
        finally:
            servers.unlock(server)
        servers.delete(server)
        reach(server, None, via="ACTIVE DELETED")
        self.assertEqual([], list(self.sdk.network.ports(device_id=server.id)))
        changed = servers.list(search_opts={"changes-since": built["created"], "name": self.name})
        self.assertEqual([("DELETED", [])], [(one.status, one.tags) for one in changed])

    def test_a_server_is_resized_rebuilt_and_suspended(self):
        servers, server = self.nova.servers, self.boot(tags=[self.name])
        reach(server, "ACTIVE", via="BUILD")
        self.refused(400, "must change flavor", servers.resize, server, self.flavors["m1.nano"])
        self.refused(409, "vm_state active", servers.confirm_resize, server)
        for end, flavor in (
            (servers.revert_resize, "m1.nano"),
            (servers.confirm_resize, "m1.micro"),
        ):
            servers.resize(server, self.flavors["m1.micro"])
            reach(server, "VERIFY_RESIZE", via="ACTIVE RESIZE")
            end(server)
            ended = reach(server, "ACTIVE", via="VERIFY_RESIZE REVERT_RESIZE")
            self.assertEqual(flavor, ended["flavor"]["original_name"])

        servers.rebuild(server, self.image_id, meta={"new": "1"})
        rebuilt = reach(server, "ACTIVE", via="REBUILD")
        self.assertEqual(([self.name], {"new": "1"}), (rebuilt["tags"], rebuilt["metadata"]))

        servers.suspend(server)
        reach(server, "SUSPENDED", via="ACTIVE")
        self.refused(409, "vm_state suspended", servers.stop, server)
        servers.resume(server)
        reach(server, "ACTIVE", via="SUSPENDED")

    def test_a_given_port_outlives_its_server_and_novas_own_does_not(self):
        servers, neutron = self.nova.servers, self.sdk.network
        group = self.neutron("security_group", name=self.name)
        given = self.neutron("port", network_id=self.network_id, name=self.name)
        server = self.boot(nics=[{"port-id": given.id}])
        reach(server, "ACTIVE", via="BUILD")
        self.refused(409, "still in use", self.boot, nics=[{"port-id": given.id}])

        own = servers.interface_attach(server, None, self.network_id, None)
        wait_for(lambda: len(_addresses(server)) == 2)
        servers.add_security_group(server, self.name)
        self.assertIn(group.id, neutron.get_port(own.port_id).security_group_ids)
        servers.remove_security_group(server, self.name)
        self.refused(404, "not associated", servers.remove_security_group, server, self.name)

        servers.interface_detach(server, own.port_id)
        wait_for(lambda: _addresses(server) == {given.fixed_ips[0]["ip_address"]})
        wait_for(lambda: neutron.find_port(own.port_id) is None)
        servers.delete(server)
        reach(server, None, via="ACTIVE DELETED")
        self.assertEqual("", neutron.get_port(given.id).device_id)
