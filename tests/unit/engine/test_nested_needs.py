"""Implicit dependencies hold across nested stacks, as stacks are built and deleted."""

from heatlite.engine.plan.consent import UNATTENDED
from heatlite.plugin import Schema, prop
from heatlite.template.faults import TemplateError
from tests.unit.engine.base import EngineTest, ref, server, stack, thing
from tests.unit.engine.parts import (
    OTHER_RANGE,
    CloudTest,
    attr,
    group,
    network,
    of,
    param,
    port,
    scaling,
    subnet,
    taking,
)

NET, PASSED = ref("net"), param("net")


def giver(net=NET, **properties):
    return of("Test::Part", gives=net, seconds=10, **properties)


def taker(net=NET):
    return of("Test::Part", takes=net, seconds=10)


def nested(file, net=NET):
    return of(file, net=net)


def slow_subnet(net):
    return subnet(network=net) | {"depends_on": "pause"}


FILES = {
    "giver.yaml": taking("net", giver=giver(PASSED)),
    "taker.yaml": taking("net", taker=taker(PASSED)),
    "deep-giver.yaml": taking("net", inner=group(nested("giver.yaml", PASSED))),
    "deep-taker.yaml": taking("net", inner=group(nested("taker.yaml", PASSED))),
    "both.yaml": taking("net", giver=giver(PASSED), taker=taker(PASSED)),
    "split.yaml": taking("net", t=nested("taker.yaml", PASSED), giver=giver(PASSED)),
    "net.yaml": stack(net=thing()) | {"outputs": {"id": {"value": NET}}},
}


class OrderTest(EngineTest):
    def new_lab(self):
        thing_type = self._thing_type()

        class Part(thing_type):
            class Properties(thing_type.Properties, Schema):
                gives: str | None = prop("The network that it provides for.", default=None)
                takes: str | None = prop("The network whose providers it needs.", default=None)

            def provides(self):
                return [] if self.props.gives is None else [("parts of", self.props.gives)]

            def needs(self):
                return [] if self.props.takes is None else [("parts of", self.props.takes)]

            def work(self, action):
                began = test.now
                yield from super().work(action)
                role = "taker" if self.props.gives is None else "giver"
                test.spans.setdefault((action, role), []).extend([began, test.now])

        test, self.spans = self, {}
        return super().new_lab({"Test::Part": Part})

    def assert_in_order(self):
        self.assertLessEqual(max(self.spans["create", "giver"]), min(self.spans["create", "taker"]))
        self.assertFalse(self.lab.delete().failed)
        self.assertLessEqual(max(self.spans["delete", "taker"]), min(self.spans["delete", "giver"]))
        self.spans.clear()

    def test_wherever_the_two_ends_are(self):
        takers = taker(), nested("taker.yaml"), group(taker()), nested("deep-taker.yaml")
        givers = giver(), nested("giver.yaml"), group(giver()), nested("deep-giver.yaml")
        for one, other in ((one, other) for one in takers for other in givers):
            self.apply(stack(a=one, b=other, net=thing()), files=FILES)
            self.assert_in_order()

    def test_for_a_network_that_exists_or_comes_from_a_nested_stack(self):
        for net in ("public", attr("base", "id")):
            parts = {"a": nested("taker.yaml", net), "b": nested("giver.yaml", net)}
            self.apply(stack(**parts, base=of("net.yaml")), files=FILES)
            self.assert_in_order()

    def test_for_a_group_whose_size_is_not_known_beforehand(self):
        members = group(taker(), count=attr("size", "label"))
        self.apply(stack(a=members, b=giver(), size=thing(label=2), net=thing()))
        self.assert_in_order()

    def test_within_a_member_that_a_signal_adds(self):
        self.apply(stack(**scaling(nested("split.yaml"), size=0), net=thing()), files=FILES)
        self.lab.signal("up")
        self.assert_in_order()

    def test_an_update_removes_them_in_order(self):
        self.apply(stack(a=nested("taker.yaml"), b=giver(), net=thing()), files=FILES)
        self.apply(stack(net=thing()))
        self.assert_in_order()

    def seconds_for(self, **resources):
        self.apply(stack(**resources, net=thing(), other=thing()), files=FILES)
        built = self.now
        self.lab.delete()
        return built // 10 * 10, (self.now - built) // 10 * 10

    def test_stacks_on_different_networks_do_not_wait_for_each_other(self):
        apart = {"a": nested("taker.yaml"), "b": nested("giver.yaml", ref("other"))}
        self.assertEqual((10, 10), self.seconds_for(**apart))

    def test_nor_do_those_that_each_provide_for_themselves(self):
        both = nested("both.yaml")
        self.assertEqual((20, 20), self.seconds_for(a=both, b=both, c=group(both, 3)))

    def test_what_the_template_says_wins(self):
        late = giver() | {"depends_on": "a"}
        self.assertEqual((20, 20), self.seconds_for(a=nested("taker.yaml"), b=late))


class PortTest(CloudTest):
    def test_ports_in_nested_stacks_get_addresses_from_the_subnet_outside(self):
        files = {"port.yaml": taking("net", p=port(network=PASSED))}
        slow = subnet() | {"depends_on": "pause"}
        parts = {"a": nested("port.yaml"), "b": group(port(network=NET)), "subnet": slow}
        self.apply(stack(**parts, net=network(), pause=thing(seconds=5)), files=files)
        ports = [self.held("ports")[self.ids()[path]] for path in ("a.p", "b.0", "b.1")]
        self.assertEqual([1, 1, 1], [len(one["fixed_ips"]) for one in ports])
        self.assert_deletes_cleanly()

    def apply_with_addresses(self, files, **resources):
        self.apply(stack(**resources, pause=thing(seconds=5)), files=files)
        self.assertEqual({1}, {len(one["fixed_ips"]) for one in self.held("ports").values()})

    def test_a_port_and_a_server_outside_wait_for_a_subnet_deep_inside(self):
        inner = taking("net", s=slow_subnet(PASSED), pause=thing(seconds=5))
        files = {"s.yaml": inner, "deep.yaml": taking("net", g=group(nested("s.yaml", PASSED), 1))}
        users = {"p": port(network=NET), "v": server(networks=[{"network": NET}])}
        self.apply_with_addresses(files, net=network(), a=nested("deep.yaml"), **users)
        self.assert_deletes_cleanly()

    def test_the_network_may_be_given_by_its_name(self):
        files, name = {"port.yaml": taking("net", p=port(network=PASSED))}, attr("net", "name")
        for user in (port(network=name), nested("port.yaml", name)):
            self.apply_with_addresses(files, net=network(), s=slow_subnet(NET), a=user)
            self.assert_deletes_cleanly()

    def test_or_by_the_output_of_a_nested_stack(self):
        files = {"net.yaml": stack(net=network()) | {"outputs": {"out": {"value": NET}}}}
        net = attr("n", "out")
        self.apply_with_addresses(files, n=of("net.yaml"), s=slow_subnet(net), p=port(network=net))
        self.assert_deletes_cleanly()

    def passed_port(self, inner, **changes):
        parts = {"net": network(), "p": port(network=NET)}
        parts["a"] = of("s.yaml", net=NET, port=ref("p"))
        return stack(**parts | changes), {"s.yaml": taking("net", "port", **inner)}

    def test_a_port_that_is_passed_to_the_stack_that_makes_its_subnet_is_refused(self):
        inner = {"s": subnet(network=PASSED, name=param("port"))}
        template, files = self.passed_port(inner)
        error = str(self.assertRaises(TemplateError, self.lab.apply, template, files=files))
        self.assertIn("p needs a.s, but comes before it, since a depends on p", error)
        self.assertIn("it would get no address. Put both in one stack", error)
        self.assertEqual({}, self.lab.leaks())
        for other in ({"first": subnet(OTHER_RANGE)}, {"a": of("s.yaml", net=NET, port="")}):
            template, files = self.passed_port(inner, **other)
            self.assertEqual([], self.lab.plan(template, files=files).warnings)

    def test_it_is_built_if_it_wants_no_address_and_through_heats_api(self):
        inner, bare = {"s": subnet(network=PASSED)}, port(network=NET, no_fixed_ips=True)
        for changes, observer in (({"p": bare}, None), ({}, UNATTENDED)):
            template, files = self.passed_port(inner, **changes)
            self.assertFalse(self.lab.apply(template, files=files, observer=observer).failed)
            self.assert_deletes_cleanly()

    def crossed(self, **inner):
        files = {"x.yaml": taking("net", "other", **inner, p=port(network=param("other")))}
        a, b = of("x.yaml", net=NET, other=ref("lan")), of("x.yaml", net=ref("lan"), other=NET)
        return files, {"net": network(), "lan": network(), "a": a, "b": b}

    def test_two_stacks_may_each_hold_the_subnet_that_the_other_needs(self):
        files, resources = self.crossed(s=slow_subnet(PASSED), pause=thing(seconds=5))
        self.apply_with_addresses(files, **resources)
        self.assertLess(self.now, 15)
        self.assert_deletes_cleanly()

    def test_if_each_subnet_depends_on_the_port_beside_it_the_wait_ends(self):
        files, resources = self.crossed(s=subnet(network=PASSED) | {"depends_on": "p"})
        self.apply(stack(**resources), files=files)

    def test_a_floating_ip_waits_for_the_interface_in_a_stack_like_its_own(self):
        link = of("OS::Neutron::RouterInterface", router="router1", subnet=param("subnet"))
        tier = {
            "pause": thing(seconds=param("delay")),
            "link": link | {"depends_on": "pause"},
            "p": port(network=PASSED),
            "ip": of("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("p")),
        }
        self.apply(
            stack(
                net=network(),
                lan=network(),
                first=subnet(),
                second=subnet(OTHER_RANGE, network=ref("lan")),
                a=of("tier.yaml", net=NET, subnet=ref("first"), delay=90),
                b=of("tier.yaml", net=NET, subnet=ref("second"), delay=0),
            ),
            files={"tier.yaml": taking("net", "subnet", "delay", **tier)},
        )
        self.assert_deletes_cleanly()
