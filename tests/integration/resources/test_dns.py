from heatlite.plugin import Impact
from heatlite.resources.designate.api import RecordSets, Zones
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref

BROKEN = resource("Test::Thing", fail=True)


def zone(**properties):
    usual = {"name": "example.org.", "email": "dns@example.org"}
    return resource("OS::Designate::Zone", **usual | properties)


def records(**properties):
    usual = {"zone": ref("zone"), "name": "www", "type": "A", "records": ["192.0.2.1"]}
    return resource("OS::Designate::RecordSet", **usual | properties)


class DnsTest(HeatTypeTest):
    def published(self):
        found = self.lab.simulator.inventory()["recordsets"].values()
        return sorted((one["name"], one["type"], *one["records"]) for one in found)

    def test_a_name_without_a_final_dot_is_in_the_zone(self):
        apex = records(name="example.org.", records=["192.0.2.2", "192.0.2.2"])
        self.apply(template({"zone": zone(), "www": records(), "apex": apex}))
        expected = [("example.org.", "A", "192.0.2.2"), ("www.example.org.", "A", "192.0.2.1")]
        self.assertEqual(expected, self.published())
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_another_spelling_of_a_name_keeps_the_records(self):
        self.apply(template({"zone": zone(), "www": records()}))
        before = self.ids()
        for name in ("www.example.org.", "WWW", "www"):
            self.apply(template({"zone": zone(), "www": records(name=name)}))
            self.assertEqual(before, self.ids())

    def test_deleting_a_zone_erases_data(self):
        self.apply(template({"zone": zone()}))
        self.assertEqual([Impact.ERASES], [c.impact for c in self.lab.plan(template({})).changes])

    def test_records_make_way_however_their_zone_is_spelt(self):
        self.apply(template({"zone": zone()}), name="other")
        zone_id = self.lab.cloud.collection(Zones).find("example.org.")["id"]
        alias = {"type": "CNAME", "records": ["example.com."]}
        for spelling, kind in (("example.org.", {}), (zone_id, alias), ("example.org.", {})):
            self.apply(template({"www": records(zone=spelling, **kind)}))
            self.assertEqual([kind.get("type", "A")], [one[1] for one in self.published()])

    def test_a_zone_that_would_have_to_go_before_its_successor_is_refused(self):
        self.apply(template({"zone": zone()}))
        copy = zone(type="SECONDARY", primaries=["192.0.2.9"], email=None)
        self.assertIn(
            "remove the zone in one update", str(self.lab.plan(template({"zone": copy})).refusal)
        )

    def test_a_rollback_brings_back_the_records_that_made_way(self):
        self.apply(template({"zone": zone(), "www": records()}))
        alias = records(type="CNAME", records=["example.com."])
        after = {"zone": zone(), "www": alias, "last": BROKEN | {"depends_on": "www"}}
        self.lab.apply(template(after), rollback=True)
        self.assertIn("CNAME", [(c.body or {}).get("type") for c in self.lab.simulator.calls])
        self.assertEqual([("www.example.org.", "A", "192.0.2.1")], self.published())

    def test_a_cname_beside_another_record_is_refused(self):
        self.apply(template({"zone": zone()}), name="other")
        both = {kind: records(zone="example.org.", type=kind) for kind in ("A", "CNAME")}
        self.assertIn("records of www", self.refused(template(both)))

    def test_a_zone_that_exists_is_neither_taken_nor_deleted(self):
        theirs = self.lab.cloud.collection(Zones).create(zone()["properties"])
        self.assertIn("Duplicate", self.failure(template({"zone": zone()})))
        self.lab.delete()
        self.assertEqual([theirs["id"]], self.lab.leaks()["dns_zones"])

    def test_a_zone_in_error_is_not_replaced(self):
        self.apply(template({"zone": zone()}))
        before = self.ids()
        self.lab.simulator.fail_next("dns_zones", "update")
        self.assertIn("ERROR", self.failure(template({"zone": zone(ttl=5)})))
        self.apply(template({"zone": zone(ttl=5)}))
        self.assertEqual(before, self.ids())

    def test_a_long_marker_fits_and_is_found_after_a_lost_reply(self):
        self.lab.simulator.inject("dns", "POST", drop="after", count=1)
        self.apply(template({"z" * 46: zone()}), name="s" * 45)
        self.assertEqual(1, len(self.lab.leaks()["dns_zones"]))

    def test_an_external_record_set_is_found_without_its_zone(self):
        self.apply(template({"zone": zone(), "www": records()}), name="other")
        zone_id = self.lab.resources("other")["zone"].physical_id
        [theirs] = self.lab.cloud.collection(RecordSets, zone_id).matching()
        external = {"type": "OS::Designate::RecordSet", "external_id": theirs["id"]}
        found = self.outputs({"www": external}, name=attr("www", "show", "name"))
        self.assertEqual({"name": "www.example.org."}, found)

    def test_properties_that_do_not_suit_the_type_of_zone_are_refused(self):
        for properties, cause in (
            ({"email": None}, "needs 'email'"),
            ({"primaries": ["192.0.2.1"]}, "takes no 'primaries'"),
            ({"type": "SECONDARY"}, "needs 'primaries'"),
            ({"type": "SECONDARY", "primaries": ["192.0.2.1"]}, "takes no 'email'"),
        ):
            self.assertIn(cause, self.refused(template({"zone": zone(**properties)})))

    def test_a_missing_zone_or_service_is_refused(self):
        document = template({"www": records(zone="nowhere.")})
        self.assertIn("no DNS zone 'nowhere.'", self.refused(document))
        self.lab.simulator.knobs.absent.add("dns")
        self.lab.restart()
        self.assertIn("Designate", self.refused(document))

    def test_a_simulated_run_makes_up_the_zone(self):
        stack = self.new_lab(invent=True).apply(template({"www": records(zone="example.com.")}))
        self.assertFalse(stack.failed, stack.record.reason)
