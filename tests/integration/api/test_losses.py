"""Requests through Heat's API lose nothing unannounced, and their statuses tell the truth."""

import json

from heatlite.scheduler import green
from tests.integration.api.base import ServiceTest, hot, slow
from tests.unit.engine.base import ref, volume
from tests.unit.engine.parts import kept, network, of, port, server_on, subnet


class LossTest(ServiceTest):
    def held(self, kind):
        return self.simulator.inventory()[kind]

    def test_a_second_subnet_of_one_range_is_refused(self):
        url = self.demo.create(hot({"net": network(), "a": subnet()}))
        body = {"template": hot({"net": network(), "b": subnet(), "a": subnet()})}
        for path in (f"{url}/preview", url):
            self.demo.request("PUT", path, body, 400)

    def test_a_retained_subnet_keeps_its_network(self):
        self.demo.delete(self.demo.create(hot({"net": network(), "a": kept(subnet())})))
        self.assertEqual(1, len(self.held("subnets")))

    def test_retain_counts_though_the_update_failed_before_reaching_it(self):
        url = self.demo.create(hot({"v": volume()}))
        failing = {"bad": slow(fail=True), "v": kept(volume()) | {"depends_on": "bad"}}
        self.demo.update(url, ends="UPDATE_FAILED", template=hot(failing))
        self.demo.delete(url)
        self.assertEqual(1, len(self.held("volumes")))

    def test_two_servers_swap_their_ports(self):
        def template(first, second):
            return hot({"p": port(), "q": port(), "a": server_on(first), "b": server_on(second)})

        url = self.demo.create(template("p", "q"))
        self.demo.update(url, template=template("q", "p"))
        failing = template("p", "q")
        failing["resources"]["bad"] = slow(fail=True) | {"depends_on": ["a", "b"]}
        self.demo.update(url, ends="ROLLBACK_COMPLETE", template=failing, disable_rollback=False)
        ids = {name: one["physical_resource_id"] for name, one in self.demo.resources(url).items()}
        self.assertEqual(ids["a"], self.held("ports")[ids["q"]]["device_id"])

    def test_a_cancel_during_the_clean_up_does_not_claim_a_rollback(self):
        url = self.demo.create(hot({"old": slow(action_wait_secs={"delete": 100})}))
        self.demo.request("PUT", url, {"template": hot({"new": slow()})}, 202)
        green.pause(20)
        self.demo.request("POST", f"{url}/actions", {"cancel_update": None}, 200)
        self.assertIn("too late", self.demo.wait(url, "UPDATE_FAILED")["stack_status_reason"])
        self.assertEqual(["new"], list(self.demo.get(f"{url}/template")["resources"]))
        self.demo.update(url, "PATCH")
        self.assertEqual(["new"], list(self.demo.resources(url)))

    def test_a_preview_with_converge_shows_the_repair(self):
        template = hot({"v": volume(name="mine")})
        url = self.demo.create(template)
        self.simulator.set("volumes", *self.held("volumes"), name="theirs")
        for method in ("PUT", "PATCH"):
            for converge in (False, True):
                body = {"template": template, "converge": converge}
                changes = self.demo.request(method, f"{url}/preview", body, 200).json
                self.assertEqual(int(converge), len(changes["resource_changes"]["updated"]))

    def test_a_preview_refuses_a_new_external_id_at_any_depth(self):
        self.demo.create(hot({"v": volume()}), name="other")
        external = {"type": "OS::Cinder::Volume", "external_id": next(iter(self.held("volumes")))}

        def body(top, inner):
            files = {"c.yaml": json.dumps(hot({"v": inner}))}
            return {"template": hot({"v": top, "c": of("c.yaml")}), "files": files}

        url = self.demo.create(**body(volume(), volume()))
        for changed in (body(external, volume()), body(volume(), external)):
            reply = self.demo.request("PUT", f"{url}/preview", changed, 400)
            self.assertIn("external_id", reply.text)

    def test_an_update_is_accepted_after_a_failed_delete(self):
        url = self.demo.create(hot({"v": volume()}))
        self.simulator.inject(method="DELETE", path="/volumes/", status=403)
        self.demo.request("DELETE", url, expect=204)
        self.demo.wait(url, "DELETE_FAILED")
        self.demo.update(url, template=hot({"v": kept(volume())}))
        self.demo.delete(url)
        self.assertEqual(1, len(self.held("volumes")))

    def test_a_dotted_name_is_shown_and_marked_apart_from_a_nested_one(self):
        files = {"c.yaml": json.dumps(hot({"data": volume(1)}))}
        url = self.demo.create(hot({"db": of("c.yaml"), "db.data": volume(2)}), files=files)
        before = set(self.held("volumes"))
        shown = self.demo.get(f"{url}/resources/db.data")["resource"]["physical_resource_id"]
        self.assertEqual(2, self.held("volumes")[shown]["size"])
        self.demo.request("PATCH", f"{url}/resources/db.data", {"mark_unhealthy": True}, 200)
        self.demo.update(url, "PATCH")
        self.assertEqual({shown}, before - set(self.held("volumes")))

    def test_the_port_of_a_removed_router_interface_is_previewed_and_made_again(self):
        base = {"net": network(), "sub": subnet(), "r": of("OS::Neutron::Router")}
        base["p"] = port(network=ref("net"))
        link = of("OS::Neutron::RouterInterface", router=ref("r"), port=ref("p"))
        url = self.demo.create(hot(base | {"link": link}))
        changes = self.demo.request("PUT", f"{url}/preview", {"template": hot(base)}, 200).json
        replaced = changes["resource_changes"]["replaced"]
        self.assertEqual(["p"], [one["resource_name"] for one in replaced])
        self.demo.update(url, template=hot(base))
        self.assertIn(self.demo.resources(url)["p"]["physical_resource_id"], self.held("ports"))
