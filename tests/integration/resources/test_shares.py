from heatlite.plugin import Impact
from heatlite.resources.manila.api import SecurityServices, Shares
from tests.integration.resources.heat_base import (
    HeatTypeTest,
    attr,
    resource,
    stored_bytes,
    template,
)
from tests.unit.engine.base import ref


def manila(kind, **properties):
    return resource(f"OS::Manila::{kind}", **properties)


def share(*rules, **properties):
    usual = {"share_protocol": "NFS", "size": 2, "access_rules": list(rules)}
    return template({"share": manila("Share", **usual | properties)})


def rule(number, level="rw"):
    return {"access_type": "ip", "access_to": f"192.0.2.{number}", "access_level": level}


class ShareTest(HeatTypeTest):
    def held(self, kind):
        return list(self.lab.simulator.inventory()[kind].values())

    def rules(self):
        return [{key: one[key] for key in rule(0)} for one in self.held("share_access_rules")]

    def test_a_plan_says_what_each_change_costs(self):
        self.apply(share(rule(1)))
        for after, action, impact in (
            (share(rule(1), rule(2), size=3), "update", Impact.NONE),
            (share(rule(1, "ro")), "update", Impact.INTERRUPTS),
            (share(rule(1), share_protocol="CIFS"), "replace", Impact.ERASES),
        ):
            [change] = self.lab.plan(after).changes
            self.assertEqual((action, impact), (change.action.value, change.impact))

    def test_the_template_from_before_a_rollback_does_not_erase_a_share_that_has_grown(self):
        self.apply(share())
        grown = share(size=3)
        grown["resources"]["last"] = resource("Test::Thing", fail=True) | {"depends_on": "share"}
        self.lab.apply(grown, rollback=True)
        before = self.ids()
        self.apply(share())
        self.assertEqual(before, self.ids())
        self.assertEqual("3", self.lab.engine.drift("test")[0].properties["size"][1])
        self.apply(share(size=3))
        self.assertIn("cannot shrink from 3 GiB", self.refused(share()))

    def test_a_retained_type_does_not_make_way(self):
        def kind(**more):
            made = manila("ShareType", name="gold", driver_handles_share_servers=False, **more)
            return template({"type": made | {"deletion_policy": "Retain"}})

        self.apply(kind())
        self.assertIn("is to be retained", self.refusal(kind(snapshot_support=False)))

    def test_a_share_that_others_have_grown_is_not_shrunk_or_replaced(self):
        self.apply(share())
        before = self.ids()
        self.lab.simulator.set("shares", before["share"], size=5)
        self.assertIn("size", self.lab.engine.drift("test")[0].properties)
        self.apply(share(size=3))
        self.assertEqual((before, 5), (self.ids(), self.held("shares")[0]["size"]))

    def test_an_update_keeps_the_rules_of_others_and_a_repair_removes_them(self):
        self.apply(share(rule(1)))
        self.lab.cloud.collection(Shares).send_action(
            self.ids()["share"], "allow_access", **rule(9)
        )
        self.apply(share(rule(2)))
        self.assertEqual([rule(9), rule(2)], self.rules())
        self.apply(share(rule(2)), repair=True)
        self.assertEqual([rule(2)], self.rules())

    def test_a_rule_that_fails_is_made_again_on_the_same_share(self):
        self.apply(share())
        before = self.ids()
        self.lab.simulator.fail_next("share_access_rules")
        self.assertIn("access rule", self.failure(share(rule(1))))
        self.apply(share(rule(1)))
        self.assertEqual(["active"], [one["state"] for one in self.held("share_access_rules")])
        self.assertEqual(before, self.ids())

    def test_a_failed_share_says_why(self):
        self.lab.simulator.fail_next("shares", message="No back end has room.")
        self.assertIn("No back end has room.", self.failure(share()))

    def test_a_snapshot_is_given_by_name_or_id(self):
        snapshot = self.lab.simulator.add("share snapshot", "then")
        self.apply(share(snapshot="then"))
        self.assertEqual(snapshot["id"], self.held("shares")[0]["snapshot_id"])
        self.assertEqual([], list(self.lab.plan(share(snapshot=snapshot["id"])).changes))

    def test_a_password_is_in_no_attribute_and_no_drift(self):
        service = manila("SecurityService", type="ldap", password="open sesame")
        found = self.outputs({"ldap": service}, show=attr("ldap", "show"))
        services = self.lab.cloud.collection(SecurityServices)
        services.update(self.ids()["ldap"], {"password": "open barley"})
        [drift] = self.lab.engine.drift("test")
        self.assertIn("password", drift.properties)
        self.assertNotRegex(f"{found} {drift} {stored_bytes(self.lab)}", "sesame|barley")

    def test_a_share_network_in_use_can_be_renamed_and_told_its_network(self):
        for more in ({}, {"name": "new", "neutron_network": "private"}):
            document = share(share_network=ref("net"))
            network = manila("ShareNetwork", neutron_subnet="private-subnet", **more)
            document["resources"]["net"] = network
            self.apply(document)
        self.assertEqual("new", self.held("share_networks")[0]["name"])

    def test_a_subnet_of_another_network_is_warned_of(self):
        network = manila("ShareNetwork", neutron_subnet="private-subnet", neutron_network="public")
        self.assertIn("is not on network", str(self.lab.plan(template({"n": network})).warnings))

    def test_what_manila_would_refuse_is_refused_first(self):
        for document, cause in (
            (share(rule(1), rule(1, "ro")), "same client"),
            (share(share_type="gold"), "no share type 'gold'"),
            (template({"n": manila("ShareNetwork", neutron_network="private")}), "neutron_subnet"),
        ):
            self.assertIn(cause, self.refused(document))
        self.lab.simulator.knobs.microversions["shared-file-system"] = "2.42"
        self.assertIn("Manila Rocky or later", self.refused(share()))
