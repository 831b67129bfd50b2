"""Discovering a project that no stack holds, and taking it over."""

import dataclasses

import mock
import testtools
import yaml

from heatlite.engine import parse_moves
from heatlite.errors import Refused
from heatlite.plugin import ByFields, RestCollection, RestResource, Schema, prop
from heatlite.plugin.collections import Ports, SecurityGroupRules, SecurityGroups, Servers
from heatlite.simulator import Timings
from heatlite.testing import Lab
from tests.integration.cli.test_manual import method

SHOP = """
heat_template_version: 2021-04-16
resources:
  net: {type: OS::Neutron::Net, properties: {name: shop, value_specs: {description: All of it}}}
  subnet:
    type: OS::Neutron::Subnet
    properties: {name: inner, network: {get_resource: net}, cidr: 10.7.0.0/24}
  v6:
    type: OS::Neutron::Subnet
    properties:
      {network: {get_resource: net}, cidr: "fd00::/64", ip_version: 6, ipv6_address_mode: slaac}
  router:
    type: OS::Neutron::Router
    properties: {name: gateway, external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      name: web
      rules: [{protocol: tcp, port_range_min: 80, port_range_max: 80}, {remote_mode: remote_group_id}]
  key: {type: OS::Nova::KeyPair, properties: {name: assets, save_private_key: true}}
  spread: {type: OS::Nova::ServerGroup, properties: {name: spread}}
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public}}
  web:
    type: OS::Nova::Server
    properties:
      name: web
      image: cirros
      flavor: m1.tiny
      key_name: {get_resource: key}
      user_data: the user data
      scheduler_hints: {group: {get_resource: spread}}
      security_groups: [{get_resource: group}]
      networks: [{network: {get_resource: net}, floating_ip: {get_resource: address}}]
  port:
    type: OS::Neutron::Port
    properties: {name: back, network: {get_resource: net}, security_groups: []}
  root: {type: OS::Cinder::Volume, properties: {name: root, size: 1, image: cirros}}
  db:
    type: OS::Nova::Server
    properties:
      name: db
      flavor: m1.small
      networks: [{port: {get_resource: port}}]
      block_device_mapping_v2: [{volume_id: {get_resource: root}, delete_on_termination: true}]
  data: {type: OS::Cinder::Volume, properties: {name: web-data, size: 2}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: web}, volume_id: {get_resource: data}}
  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {name: front, vip_subnet: {get_resource: subnet}}
  listener:
    type: OS::Octavia::Listener
    properties: {name: http, loadbalancer: {get_resource: balancer}, protocol: HTTP, protocol_port: 80}
  pool:
    type: OS::Octavia::Pool
    properties:
      {name: app, listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  member:
    type: OS::Octavia::PoolMember
    properties: {pool: {get_resource: pool}, address: 10.7.0.99, protocol_port: 8080}
  outside:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_attr: [balancer, vip_port_id]}}
  zone: {type: OS::Designate::Zone, properties: {name: example.org., email: a@example.org}}
  www:
    type: OS::Designate::RecordSet
    properties:
      zone: {get_resource: zone}
      name: www
      type: A
      records: [{get_attr: [outside, floating_ip_address]}]
  assets: {type: OS::Swift::Container, properties: {name: assets, X-Container-Read: ".r:*"}}
"""
#: What the simulator's project has from the start.
SEEDED = {"private", "private_subnet", "router1", "router1_private_subnet_interface"}


def resource(kind, **properties):
    return {"type": f"OS::{kind}", "properties": properties}


def server(name="web", **properties):
    plain = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    return resource("Nova::Server", name=name, **plain | properties)


class DiscoveryCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(self.types()))

    def types(self):
        return {}

    def build(self, template):
        """Leave the template's objects in the cloud, in no stack."""
        template = template if isinstance(template, str) else {"resources": template}
        stack = self.lab.apply(template, name="old")
        self.assertFalse(stack.failed, stack.record.reason)
        self.lab.engine.abandon("old", lambda data: None)

    def discover(self, match=None):
        self.found = self.lab.engine.discover(match)
        self.assertEqual([], self.found.failures)
        self.template = yaml.safe_load(self.found.template)
        self.resources = {k: v["properties"] for k, v in self.template.get("resources", {}).items()}
        self.left_out = {str(one): one.reason for one in self.found.left_out}

    def take_over(self, **parameters):
        """It changes nothing, and leaves nothing to change."""
        lab, text, before = self.lab, self.found.template, self.lab.simulator.inventory()
        moves = parse_moves(self.found.moves, "moves.yaml")
        inputs = {"parameters": parameters, "environment": self.found.values}
        stack = lab.apply(text, moves=moves, **inputs)
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual(before, lab.simulator.inventory())
        self.assertEqual([], lab.plan(text, **inputs).changes)
        self.assertEqual([], lab.engine.drift("test"))


class WholeProjectTest(DiscoveryCase):
    def setUp(self):
        super().setUp()
        self.build(SHOP)

    def test_it_is_taken_over_and_deleted_whole(self):
        self.discover()
        self.take_over()
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_the_template_reads_well(self):
        self.discover()
        web = {
            "name": "web",
            "flavor": {"get_param": "web_server_flavor"},
            "image": {"get_param": "image"},
            "key_name": {"get_resource": "assets_key_pair"},
            "networks": [
                {
                    "network": {"get_resource": "shop"},
                    "fixed_ip": mock.ANY,
                    "floating_ip": {"get_resource": "web_floating_ip"},
                }
            ],
            "security_groups": [{"get_resource": "web_security_group"}],
            "scheduler_hints": {"group": {"get_resource": "spread"}},
            "user_data_format": "RAW",
            "user_data_update_policy": "IGNORE",
        }
        self.assertEqual(web, self.resources["web_server"])
        subnet = {"name": "inner", "network": {"get_resource": "shop"}, "cidr": "10.7.0.0/24"}
        self.assertEqual(subnet, self.resources["inner"])
        self.assertEqual({"name": "web-data", "size": 2}, self.resources["web_data"])
        address = {"get_attr": ["front_floating_ip", "floating_ip_address"]}
        self.assertEqual([address], self.resources["www_example_org"]["records"])
        self.assertEqual("public", self.template["parameters"]["public_network"]["default"])
        self.assertNotRegex(self.found.template, r"[0-9a-f]{8}-[0-9a-f]{4}-|PRIVATE|the user data")
        self.assertEqual("the cloud made it", self.left_out["security group default"])

    def test_the_template_builds_an_equal_copy(self):
        self.discover()
        self.take_over()
        self.lab.delete()
        self.assertFalse(self.lab.apply(self.found.template, name="copy").failed)
        self.lab.engine.abandon("copy", lambda data: None)
        original = self.resources
        self.discover()
        # What had no name has been given one.
        named = {k: v for k, v in original.items() if "name" in v}
        self.assertEqual(named, {k: self.resources.get(k) for k in named})
        self.assertEqual(len(original), len(self.resources))

    def test_user_data_that_is_written_in_later_replaces_nothing(self):
        self.discover()
        self.take_over()
        self.resources["web_server"]["user_data"] = "the user data"
        (change,) = self.lab.plan(yaml.safe_dump(self.template)).changes
        self.assertEqual(("update", 0), (change.action.value, change.impact))

    def test_a_match_takes_along_what_joins_its_objects(self):
        self.discover("web*")
        joined = {"web_floating_ip", "web_web_data_attachment"}
        self.assertEqual(
            {"web_server", "web_security_group", "web_data"} | joined, {*self.resources}
        )
        self.assertEqual("shop", self.template["parameters"]["shop_network"]["default"])
        self.take_over()
        self.discover("db")
        self.assertEqual({"db", "back", "root"}, {*self.resources})
        self.discover("front")
        parts = {"http", "app", "app_pool_member", "front_floating_ip"}
        self.assertEqual({"front", *parts}, {*self.resources})
        self.assertRaises(Refused, self.discover, "wbe*")


class OtherStacksTest(DiscoveryCase):
    def test_what_the_store_holds_is_left_out(self):
        self.lab.apply(SHOP, name="shop")
        self.discover()
        self.assertEqual(SEEDED, {*self.resources})
        self.assertEqual("stack shop holds it", self.left_out["key pair assets"])

    def test_what_another_store_holds_is_known_by_its_marker(self):
        self.lab.apply(SHOP, name="shop")
        with mock.patch.object(self.lab.engine.services.store.search, "holders", return_value=[]):
            self.discover()
        self.assertEqual(SEEDED | {"assets", "spread"}, {*self.resources})
        self.assertEqual("it bears the marker of stack shop", self.left_out["container assets"])

    def test_a_volume_is_not_held_by_the_stack_that_attaches_it(self):
        self.build({"data": resource("Cinder::Volume", name="data", size=1)})
        link = {
            "instance_uuid": {"get_resource": "web"},
            "volume_id": self.lab.leaks()["volumes"][0],
        }
        attaching = {"web": server(), "link": resource("Cinder::VolumeAttachment", **link)}
        self.lab.apply({"resources": attaching}, name="other")
        self.discover()
        self.assertEqual(SEEDED | {"data"}, {*self.resources})
        self.take_over()

    def test_what_heat_holds_is_left_out(self):
        self.build({"web": server()})
        (server_id,) = self.lab.leaks()["servers"]
        stack = mock.Mock()
        stack.name = "legacy"
        held = {"physical_resource_id": server_id, "resource_type": "OS::Nova::Server"}
        stack.all_resources.return_value = [held]
        with mock.patch("heatlite.cloud.heat.HeatStack.of_project", return_value=[stack]):
            self.discover()
        self.assertEqual(SEEDED, {*self.resources})
        self.assertIn("stack legacy", self.left_out["server web"])


class AwkwardProjectsTest(DiscoveryCase):
    def test_names_and_metadata_stay_text(self):
        names = [
            "yes",
            "0777",
            "a: b # c",
            "{get_param: x}",
            "two\nlines\u2028",
            "<<",
            "id",
            "Größe",
            "*",
        ]
        self.build({f"v{n}": resource("Cinder::Volume", size=1) for n in range(len(names))})
        maps = [{"get_param": "x"}, {"get_file": "absent.txt", "a": "b"}, {"type": "absent.yaml"}]
        for number, one in enumerate(self.lab.leaks()["volumes"]):
            self.lab.simulator.set("volumes", one, name=names[number], metadata=maps[number % 3])
        self.discover()
        self.assertEqual(set(names), {x["name"] for x in self.resources.values() if "size" in x})
        self.take_over()

    def test_secrets_become_hidden_parameters(self):
        metadata = {"db_password": "hunter2", "db": "mysql://app:hunter3@db/app", "role": "web"}
        headers = {"X-Container-Meta": {"Temp-URL-Key": "hunter4"}}
        self.build(
            {"a": server(metadata=metadata), "b": resource("Swift::Container", name="c", **headers)}
        )
        self.discover()
        self.assertNotIn("hunter", self.found.template + self.found.moves)
        values = {
            "web_db_password": "hunter2",
            "web_db": metadata["db"],
            "c_temp_url_key": "hunter4",
        }
        self.assertEqual(sorted(values), sorted(self.found.secrets))
        self.take_over(**values)

    def test_a_secret_within_a_text_is_not_copied(self):
        texts = ["password=hunter2", '{"api_key": "hunter2"}', "https://a.example/?token=hunter2"]
        metadata = {f"k{n}": text for n, text in enumerate(texts)} | {"DB_PWD": "hunter2"}
        self.build({"web": server(metadata=metadata | {"note": "Ask for the password"})})
        self.discover()
        self.assertNotIn("hunter", self.found.template + self.found.values)
        self.assertIn("Ask for the password", self.found.values)

    def test_metadata_that_reads_like_a_word_stays_out_of_the_template(self):
        words = {"db": "sunshine"}
        disk = resource("Cinder::Volume", name="d", size=1, metadata=words)
        box = resource("Swift::Container", name="c", **{"X-Container-Meta": words})
        self.build({"web": server(metadata=words), "disk": disk, "box": box})
        self.discover()
        self.assertNotIn("sunshine", self.found.template + self.found.moves)
        self.assertEqual(3, self.found.values.count("sunshine"))
        self.take_over()

    def take_over_with_unnamed_port(self):
        """Somebody made the port and gave it to the server, so Nova does not delete it."""
        port = resource("Neutron::Port", network="private")
        self.build({"port": port, "web": server(networks=[{"port": {"get_resource": "port"}}])})
        (port_id,) = self.lab.leaks()["ports"]
        self.lab.cloud.collection(Ports).update(port_id, {"name": ""})
        self.discover("web")
        self.take_over()
        return port_id

    def test_an_unnamed_port_gives_up_its_address_for_a_replacement(self):
        self.take_over_with_unnamed_port()
        self.resources["web"]["config_drive"] = True
        stack = self.lab.apply(yaml.safe_dump(self.template))
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual(1, len(self.lab.leaks()["ports"]))

    def test_an_unnamed_port_goes_with_its_server(self):
        self.take_over_with_unnamed_port()
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_an_unnamed_port_goes_with_its_interface(self):
        self.take_over_with_unnamed_port()
        self.resources["web"]["networks"] = [{"allocate_network": "none"}]
        self.assertFalse(self.lab.apply(yaml.safe_dump(self.template)).failed)
        self.assertNotIn("ports", self.lab.leaks())

    def test_a_port_that_has_moved_to_another_server_stays(self):
        port_id = self.take_over_with_unnamed_port()
        server_id = self.lab.resources()["web"].physical_id
        self.lab.cloud.compute.client.servers.interface_detach(server_id, port_id)
        self.lab.clock.advance(60)
        other = {"resources": {"other": server("other", networks=[{"port": port_id}])}}
        self.assertFalse(self.lab.apply(other, name="other").failed)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual([port_id], self.lab.leaks()["ports"])

    def test_parts_are_refused_for_a_type_that_has_none(self):
        self.build({"v": resource("Cinder::Volume", size=1)})
        (volume_id,) = self.lab.leaks()["volumes"]
        moves = parse_moves(f"v: {{id: {volume_id}, parts: [x]}}", "moves.yaml")
        template = {"resources": {"v": resource("Cinder::Volume", size=1)}}
        self.assertIn(
            "has parts", str(self.assertRaises(Refused, self.lab.plan, template, moves=moves))
        )

    def test_a_generated_secret_under_a_harmless_name_is_not_copied(self):
        secrets = {
            "a": "x7Kq9ZpL2mVt8RwB",
            "b": "join with 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        }
        plain = ["k8sWorkerNode01", "web01prod02eu", "0b0e6f1c6a534d5e9c560c1d6a3f8f11"]
        self.build({"web": server(metadata=secrets | {one: one for one in plain})})
        self.discover()
        self.assertEqual(["web_a", "web_b"], sorted(self.found.secrets))
        self.take_over(**{f"web_{key}": value for key, value in secrets.items()})

    def test_a_volume_outside_the_template_is_given_by_id(self):
        copy = resource("Cinder::Volume", name="copy", source_volid={"get_resource": "first"})
        self.build({"first": resource("Cinder::Volume", name="first", size=1), "copy": copy})
        self.discover("copy")
        self.take_over()

    def test_writing_in_what_an_object_has_already_replaces_nothing(self):
        port = resource("Neutron::Port", name="port", network="private")
        self.build(
            {"web": server(), "port": port, "v": resource("Cinder::Volume", name="v", size=1)}
        )
        self.discover()
        self.take_over()
        for name in ("web", "v"):
            self.resources[name]["availability_zone"] = "nova"
        self.resources["port"]["mac_address"] = self.lab.resource("port").attributes["mac_address"]
        self.assertEqual([], self.lab.plan(yaml.safe_dump(self.template)).changes)
        self.resources["port"]["mac_address"] = "fa:16:3e:12:34:56"
        (change,) = self.lab.plan(yaml.safe_dump(self.template)).changes
        self.assertEqual(("port", "replace"), (change.path, change.action.value))

    def test_a_server_outlives_its_image_flavor_and_key(self):
        simulator = self.lab.simulator
        kinds = {"images": "image", "flavors": "flavor", "keypairs": "key pair"}
        made = {kind: simulator.add(noun, "old")["id"] for kind, noun in kinds.items()}
        self.build({"web": server(image="old", flavor="old", key_name="old")})
        for kind, object_id in made.items():
            simulator.remove(kind, object_id)
        self.discover()
        self.assertIn("is gone", self.template["parameters"]["image"]["description"])
        self.take_over()

    def test_an_image_whose_name_is_not_its_own_is_given_by_id(self):
        image = self.lab.simulator.add("image", "cirros")
        self.build({"web": server(image=image["id"])})
        self.discover()
        self.assertEqual(image["id"], self.template["parameters"]["image"]["default"])

    def test_groups_in_a_circle_a_closed_group_and_the_default_group(self):
        groups, rules = map(self.lab.cloud.collection, (SecurityGroups, SecurityGroupRules))
        a, b, closed = (groups.create({"name": name}) for name in ("a", "b", "closed"))
        for one, other in ((a, b), (b, a), (groups.find("default"), a)):
            ends = {"security_group_id": one["id"], "remote_group_id": other["id"]}
            rules.create({"direction": "ingress", **ends})
        for rule in closed["security_group_rules"]:
            rules.delete(rule["id"])
        self.discover()
        self.assertEqual("default", self.resources["default_rule"]["security_group"])
        self.take_over()
        self.resources["closed"]["rules"] = [{"protocol": "icmp"}]
        self.assertFalse(self.lab.apply(yaml.safe_dump(self.template)).failed)
        (only,) = groups.fetch(closed["id"])["security_group_rules"]
        self.assertEqual("ingress", only["direction"])
        self.lab.delete()
        self.assertFalse(self.lab.apply(self.found.template).failed)
        made = rules.fetch(self.lab.resources()["b_rule"].physical_id)
        self.assertIsNone(made["protocol"])

    def test_ports_that_nova_made_and_somebody_changed(self):
        group = resource("Neutron::SecurityGroup", name="strict")
        self.build({"web": server(networks=[{"network": "private"}] * 3), "group": group})
        ports, strict = self.lab.cloud.collection(Ports), self.lab.leaks()["security_groups"]
        first, second, _ = self.lab.leaks()["ports"]
        ports.update(first, {"port_security_enabled": False, "security_groups": []})
        pairs = [{"ip_address": "10.0.0.200"}]
        ports.update(second, {"security_groups": strict, "allowed_address_pairs": pairs})
        self.discover()
        self.assertEqual(SEEDED | {"web", "strict"}, {*self.resources})
        self.take_over()

    def test_a_volume_that_two_servers_share(self):
        specs = {"metadata": {"multiattach": "<is> True"}}
        self.lab.apply(
            {"resources": {"t": resource("Cinder::VolumeType", name="shared", **specs)}},
            name="admin",
        )
        built = {"data": resource("Cinder::Volume", size=1, volume_type="shared")}
        for name in "ab":
            link = {"instance_uuid": {"get_resource": name}, "volume_id": {"get_resource": "data"}}
            built |= {
                name: server(name),
                f"{name}_link": resource("Cinder::VolumeAttachment", **link),
            }
        self.build(built)
        self.discover()
        self.assertEqual(2, self.found.template.count("VolumeAttachment"))
        self.take_over()

    def test_a_floating_ip_on_a_port_that_another_service_made(self):
        user = {"device_owner": "compute:zun", "device_id": "container"}
        port = resource("Neutron::Port", name="zun", network="private", **user)
        address = resource(
            "Neutron::FloatingIP", floating_network="public", port_id={"get_resource": "p"}
        )
        self.build({"p": port, "address": address})
        self.discover()
        self.assertEqual("the cloud made it, for compute:zun", self.left_out["port zun"])
        self.assertEqual({"get_param": "zun_port"}, self.resources["floating_ip"]["port_id"])
        self.take_over()

    def test_a_failed_server_is_left_out_and_a_stopped_one_is_noted(self):
        self.build({name: server(name) for name in ("broken", "stopped")})
        for name, status in (("broken", "ERROR"), ("stopped", "SHUTOFF")):
            server_id = self.lab.cloud.collection(Servers).find(name)["id"]
            self.lab.simulator.set("servers", server_id, status=status)
        self.discover()
        self.assertEqual("its status is ERROR", self.left_out["server broken"])
        self.assertIn("# It is SHUTOFF", self.found.template)


class OtherCloudsTest(DiscoveryCase):
    def test_an_old_cloud(self):
        self.lab.simulator.behave_as("train", "rgw")
        self.build(SHOP)
        self.discover()
        self.take_over()

    def test_a_service_that_is_down_is_reported(self):
        self.build({"web": server()})
        self.lab.simulator.inject("dns", status=503)
        found = self.lab.engine.discover()
        unread = [failure.partition(": ")[0] for failure in found.failures]
        self.assertEqual(["OS::Designate::RecordSet", "OS::Designate::Zone"], unread)
        self.assertIn("# Could not read OS::Designate::Zone", found.template)
        self.assertIn("web", [one.path for one in found.resources])


class Policies(RestCollection):
    service, path, key, noun = "network", "/v2.0/qos/policies", "policy", "QoS policy"


class Limits(RestCollection):
    service, key, noun = "network", "bandwidth_limit_rule", "limit"
    marker = ByFields("max_kbps")
    path = "/v2.0/qos/policies/{}/bandwidth_limit_rules"


class Policy(RestResource):
    collection, discoverable = Policies, True

    class Properties(Schema):
        name: str = prop("Its name.")
        shared: bool = prop("Whether all may use it.", default=False)
        motto: str | None = prop("A secret.", default=None, field="description", secret=True)


class Limit(RestResource):
    collection, discoverable = Limits, True

    class Properties(Schema):
        policy: str = prop("Its policy.", field=None, refers=Policies)
        rate: int = prop("The most.", field="max_kbps")

    @property
    def objects(self):
        return self.cloud.collection(Limits, self.props.policy)


class PluginTest(DiscoveryCase):
    def types(self):
        guide = method("In the class Port", RestResource=RestResource)
        port = type("Port", (RestResource,), {"collection": Ports, **guide})
        return {"Acme::Policy": Policy, "Acme::Limit": Limit, "Acme::Port": port}

    def test_declarations_are_enough(self):
        collection = self.lab.cloud.collection
        policy = collection(Policies).create({"name": "slow", "description": "hunter2"})
        collection(Limits, policy["id"]).create({"max_kbps": 100})
        network = self.lab.cloud.network.networks.find("private")
        collection(Ports).create({"network_id": network["id"], "qos_policy_id": policy["id"]})
        self.discover()
        self.assertEqual({"name": "slow"}, self.resources["slow"])
        limit = {"policy": {"get_resource": "slow"}, "rate": 100}
        self.assertEqual(limit, self.resources["slow_limit"])
        self.assertEqual({"get_resource": "slow"}, self.resources["private_port"]["qos_policy"])
        self.assertNotIn("Acme::Port", self.found.template)
        self.take_over()

    def test_a_secret_that_is_written_in_later_replaces_nothing(self):
        policy = self.lab.cloud.collection(Policies).create({"name": "p", "description": "hunter2"})
        self.discover()
        self.take_over()
        self.resources["p"]["motto"] = "hunter2"
        self.lab.apply(yaml.safe_dump(self.template))
        self.assertEqual(policy["id"], self.lab.resources()["p"].physical_id)
        self.resources["p"]["motto"] = "another"
        (change,) = self.lab.plan(yaml.safe_dump(self.template)).changes
        self.assertEqual("replace", change.action.value)

    def test_a_required_secret_is_a_hidden_parameter(self):
        self.lab.cloud.collection(Policies).create({"name": "p", "description": "hunter2"})
        required = dataclasses.replace(Policy.declared()["motto"], required=True)
        with mock.patch.dict(Policy.declared(), motto=required):
            self.discover()
        self.assertEqual(["p_motto"], self.found.secrets)
        self.take_over(p_motto="hunter2")


def calls_to_discover(count, page_size=1000):
    """For that many servers, each with a port of its own, one that Nova made, and a volume."""
    with Lab(timings=Timings(boot=0, volume=0, attach=0)) as lab:
        cloud, network = lab.cloud, lab.cloud.network.networks.find("private")["id"]
        boot = {"imageRef": cloud.images.find("cirros")["id"], "flavorRef": "1"}
        for number in range(count):
            port = cloud.network.ports.create({"name": f"port-{number}", "network_id": network})
            nics = [{"port": port["id"]}, {"uuid": network}]
            web = cloud.compute.servers.create({"name": f"web-{number}", "networks": nics, **boot})
            cloud.storage.attach(web["id"], cloud.storage.volumes.create({"size": 1})["id"], None)
        lab.simulator.knobs.page_size = page_size
        lab.restart()
        found = lab.engine.discover()
        return len(found.resources) - len(SEEDED), lab.cloud.call_count()


class CallsTest(testtools.TestCase):
    def test_they_grow_with_pages_and_not_with_objects(self):
        resources, calls = calls_to_discover(2)
        self.assertEqual((8, (80, calls)), (resources, calls_to_discover(20)))
        # 20 servers, 20 volumes and 41 ports are 6 more pages, and a full last page takes another.
        resources, paged = calls_to_discover(20, page_size=10)
        self.assertEqual(80, resources)
        self.assertIn(paged - calls, range(6, 9))
