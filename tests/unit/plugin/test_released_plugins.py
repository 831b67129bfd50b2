"""Plugins that follow the guide in `released/`, in ways that its examples do not show."""

import testtools

from heatlite.plugin import RestCollection, RestResource, Schema, field_attribute, prop
from heatlite.testing import Lab, check_lifecycle


class Nets(RestCollection):
    service, path, key, noun = "network", "/v2.0/networks", "network", "net"


class Net(RestResource):
    service, collection = "network", Nets

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None, update=True)
        size: int | None = prop("Its MTU.", default=None, update=True)
        description: str | None = prop("A text.", default=None, update=True)

    renamed = {"size": "mtu"}
    status = field_attribute("status", "string", "Its status.")


def template(policy="Delete", **properties):
    return {
        "resources": {"it": {"type": "It", "properties": properties, "deletion_policy": policy}}
    }


class ReleasedPluginTest(testtools.TestCase):
    def built(self, kind, *templates):
        lab = self.enterContext(Lab({"It": kind}))
        for one in templates:
            self.assertFalse((stack := lab.apply(one)).failed, stack.record.reason)
        return lab

    def record(self, lab):
        return lab.cloud.collection(Nets).get(lab.resources()["it"].physical_id)

    def test_blanks_are_sent_but_not_compared(self):
        class Jumbo(Net):
            blanks = {"size": 1300}

        lab = self.built(Jumbo, template())
        self.assertEqual([], list(lab.engine.drift("test")))
        lab.apply(template(size=1400))
        lab.apply(template())
        self.assertEqual(1300, self.record(lab)["mtu"])

    def test_a_description_under_another_name_is_emptied(self):
        class Noted(Net):
            renamed = {"name": None, "size": None, "description": "name"}

        lab = self.built(Noted, template(description="a"), template())
        self.assertEqual("", self.record(lab)["name"])

    def test_a_create_that_made_nothing_is_not_deleted(self):
        deleted = []

        class Watched(Net):
            def handle_delete(self):
                deleted.append(self.physical_id)

        lab = self.built(Watched)
        lab.simulator.inject("network", "POST", status=400)
        self.assertTrue(lab.apply(template()).failed)
        self.assertEqual(("DELETE_COMPLETE", []), (lab.delete().record.state, deleted))

    def test_what_it_remembers_is_its_own(self):
        class Asking(Net):
            def handle_create(self):
                self.remember("asked", "twice")
                yield from super().handle_create()

        lab = self.built(Asking)
        lab.simulator.inject("network", "POST", drop="after", count=1)
        self.assertFalse((stack := lab.apply(template())).failed, stack.record.reason)

    def test_put_sees_every_change_of_a_field(self):
        class Stamped(Net):
            def put(self, fields):
                return super().put({**fields, "name": "stamped"})

        lab = self.built(Stamped, template("Retain"))
        made = self.record(lab)["id"]
        lab.delete()
        left = lab.cloud.collection(Nets).get(made)
        self.assertEqual(("stamped", ""), (left["name"], left["description"]))

    def test_a_collection_may_be_chosen_late_or_come_from_a_base_without_a_service(self):
        class Anywhere(RestCollection):
            path, key, noun = Nets.path, Nets.key, Nets.noun

        class Base(Net):
            collection = Anywhere

        class Chosen(Base):
            collection = property(lambda self: Nets)

        check_lifecycle(Chosen, {}, crashes=False)

    def test_sweep_a_collection_may_have_its_own_create_and_search(self):
        class Tagged(Nets):
            def create(self, fields):
                return super().create({"name": fields["description"]})

            def marked(self, marker):
                return next((one["id"] for one in self.matching(name=marker.text)), None)

            def matching(self, **filters):
                return list(self.cloud.rest("network").list(self.path, "networks", **filters))

        check_lifecycle(type("Kind", (Net,), {"collection": Tagged}), {}, update={"size": 1400})
