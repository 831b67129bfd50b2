"""One stack becomes a network stack and an application stack."""

from tests.functional.base import FunctionalTest


def resource(kind, **properties):
    return {"type": kind, "properties": properties}


def ref(name):
    return {"get_resource": name}


def application(network, subnet):
    return {
        "port": resource("OS::Neutron::Port", network=network, fixed_ips=[{"subnet": subnet}]),
        "server": resource(
            "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"port": ref("port")}]
        ),
        "data": resource("OS::Cinder::Volume", size=1),
        "link": resource(
            "OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("data")
        ),
    }


NETWORK = {
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.19.0.0/24"),
}


class SplittingTest(FunctionalTest):
    def ids(self, *names):
        found = (one for name in names for one in self.resources(name).values())
        return {
            one["path"]: one["physical_resource_id"] for one in found if one["path"] != "network"
        }

    def take(self, name, template, source, paths):
        """Apply with moves from another stack. Nothing may need consent."""
        moves = self.write("moves.yaml", {path: {"stack": source, "path": path} for path in paths})
        plan = self.heatlite("plan", name, "-t", template, "--moves", moves, "-f", "json").json
        self.assertEqual(
            set(paths), {one["path"] for one in plan["changes"] if one["detail"] == "move"}
        )
        self.heatlite("apply", name, "-t", template, "--moves", moves, "--message", "split")
        self.heatlite("plan", name, "-t", template, "--moves", moves, "--exit-code")

    def test_no_object_is_replaced(self):
        whole, network, app = self.stack_name(), self.stack_name(), self.stack_name()
        first = self.template(NETWORK | application(ref("net"), ref("subnet")), "whole.yaml")
        self.apply(whole, first)
        before = self.ids(whole)

        outputs = {name: {"value": ref(name)} for name in NETWORK}
        self.take(network, self.template(NETWORK, "network.yaml", outputs=outputs), whole, NETWORK)
        said = self.heatlite("plan", whole, "-t", first, status=2).stderr
        self.assertIn(f"net: it has moved to stack '{network}': take it out of the template", said)
        resources = application(*({"get_attr": ["network", "outputs", name]} for name in NETWORK))
        reference = {"network": {"type": "OS::Heat::Stack", "external_id": network}}
        self.take(app, self.template(reference | resources, "app.yaml"), whole, resources)
        history = self.heatlite("history", whole, "-f", "json").json
        self.assertEqual(["CREATE", "MOVE", "MOVE"], [one["action"] for one in history])
        self.delete(whole)

        self.assertEqual(before, self.ids(network, app))
        [server], [volume] = self.servers(whole), self.volumes(whole)
        self.assertEqual((before["server"], "ACTIVE"), (server.id, server.status))
        self.assertEqual((before["data"], "in-use"), (volume.id, volume.status))
        self.assertEqual(app, volume.metadata["heatlite:stack"])
        for name in (network, app):
            self.heatlite("drift", name, "--exit-code")
        self.assertIn(app, self.heatlite("delete", network, "--yes", status=2).stderr)
        self.delete(app)
        self.delete(network)
        self.assertEqual(([], []), (self.servers(whole), self.volumes(whole)))
        self.assertIsNone(self.connection.network.find_network(before["net"]))
