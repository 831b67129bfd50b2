"""Ordinary changes in which ports, volumes and addresses change hands go through."""

from tests.unit.engine.base import Asker, attachment, ref, server, stack, thing, volume
from tests.unit.engine.parts import (
    OTHER_RANGE,
    RANGE,
    CloudTest,
    attr,
    bad,
    disk,
    group,
    moves,
    network,
    of,
    param,
    port,
    scaling,
    server_on,
    subnet,
    taking,
)


def fixed(address):
    return port(network=ref("net"), fixed_ips=[{"subnet": ref("sub"), "ip_address": address}])


def floating(**properties):
    return of("OS::Neutron::FloatingIP", floating_network="public", **properties)


def node(text):
    return {
        "p": port(),
        "v": volume(),
        "w": volume(),
        "s": server_on("p", user_data=text, **disk(ref("w"))),
        "link": attachment("s", "v"),
        "ip": floating(port_id=ref("p")),
    }


class Scenario:
    """`resources(0)` becomes `resources(1)`. `asks` is whether that destroys anything."""

    asks = False
    stride = 15

    def files(self, version):
        return {}

    def attempt(self, version, failing=False, **options):
        resources = self.resources(version)
        resources |= {"bad": bad(*resources)} if failing else {}
        return self.lab.apply(stack(**resources), files=self.files(version), **options)

    def reach(self, version, **options):
        result = self.attempt(version, **options)
        self.assertFalse(result.failed, result.record.reason)
        self.assert_at(version)

    def assert_at(self, version):
        self.assert_settled(stack(**self.resources(version)), files=self.files(version))
        self.counted = getattr(self, "counted", self.census())
        self.assertEqual(self.counted, self.census())

    def test_it_goes_through_and_asks_only_about_a_loss(self):
        self.reach(0)
        if not self.asks:
            self.lab.engine.protect("test")
        self.reach(1, observer=(user := Asker()))
        self.assertEqual(int(self.asks), len(user.plans))
        self.lab.engine.protect("test", is_on=False)
        self.assert_deletes_cleanly()

    def test_it_is_rolled_back(self):
        self.reach(0)
        result = self.attempt(1, failing=True, rollback=True, observer=(user := Asker()))
        self.assertEqual("ROLLBACK_COMPLETE", result.record.state, result.record.reason)
        self.assertEqual([], [one for one in user.warnings if "not rolled back" in one])
        self.assert_at(0)

    def test_after_a_failure_the_stack_goes_either_way(self):
        self.reach(0)
        for version in (0, 1):
            self.assertTrue(self.attempt(1, failing=True).failed)
            self.reach(version)

    def test_sweep_after_a_crash_it_is_continued(self):
        for _ in self.crashes(lambda: self.attempt(0), lambda: self.attempt(1), self.stride):
            self.reach(1)


class SwappedPortsTest(Scenario, CloudTest):
    def resources(self, version):
        first, second = ("pq", "qp")[version]
        return {"p": port(), "q": port(), "a": server_on(first), "b": server_on(second)}


class SwappedVolumesTest(Scenario, CloudTest):
    def resources(self, version):
        first, second = ("vw", "wv")[version]
        links = {"x": attachment("a", first), "y": attachment("b", second)}
        return {"a": server(), "b": server(), "v": volume(), "w": volume(), **links}


class SwappedAddressesTest(Scenario, CloudTest):
    def resources(self, version):
        first, second = (("10.8.0.8", "10.8.0.9"), ("10.8.0.9", "10.8.0.8"))[version]
        return {"net": network(), "sub": subnet(), "p": fixed(first), "q": fixed(second)}


class SwappedFloatingIpsTest(Scenario, CloudTest):
    def resources(self, version):
        first, second = ("pq", "qp")[version]
        ips = {"a": floating(port_id=ref(first)), "b": floating(port_id=ref(second))}
        return {"p": port(), "q": port(), **ips}


class SwappedRangesTest(Scenario, CloudTest):
    asks = True

    def resources(self, version):
        first, second = ((RANGE, OTHER_RANGE), (OTHER_RANGE, RANGE))[version]
        return {"net": network(), "a": subnet(first), "b": subnet(second)}


class ReplacedServerTest(Scenario, CloudTest):
    asks, stride = True, 23

    def resources(self, version):
        return node(str(version))


class ReplacedServerWithAFixedAddressTest(Scenario, CloudTest):
    asks = True

    def resources(self, version):
        nic = {"subnet": ref("sub"), "fixed_ip": "10.8.0.9"}
        return {
            "net": network(),
            "sub": subnet(),
            "s": server(networks=[nic], user_data=str(version)),
        }


class RollingUpdateTest(Scenario, CloudTest):
    asks, stride = True, 71

    def resources(self, version):
        return {"g": group(of("m.yaml", text=str(version)), max_batch_size=1)}

    def files(self, version):
        return {"m.yaml": taking("text", **node(param("text")))}


class RollingScalingGroupTest(Scenario, CloudTest):
    asks, stride = True, 71

    def resources(self, version):
        policy = {"max_batch_size": 1, "min_in_service": 1}
        return scaling(of("m.yaml", text=str(version)), rolling_updates=policy)

    def files(self, version):
        return {"m.yaml": taking("text", **node(param("text")))}


class PortIntoANestedStackTest(Scenario, CloudTest):
    asks = True

    def resources(self, version):
        user = ({"s": server_on("p")}, {"c": of("c.yaml", p=ref("p"))})[version]
        return {"p": port(), **user}

    def files(self, version):
        return {"c.yaml": taking("p", s=server(networks=[{"port": param("p")}]))}


class PortThroughAnOutputTest(Scenario, CloudTest):
    asks = True

    def resources(self, version):
        user = server(networks=[{"port": attr("c", "id")}], user_data=str(version))
        return {"c": of("c.yaml"), "s": user}

    def files(self, version):
        return {"c.yaml": stack(p=port()) | {"outputs": {"id": {"value": ref("p")}}}}


class LateValueTest(CloudTest):
    def test_a_server_that_may_be_replaced_hands_its_port_over(self):
        def template(label):
            return stack(
                t=thing(label=label), p=port(), s=server_on("p", user_data=attr("t", "label"))
            )

        self.apply(template("1"))
        self.apply(template("2"))
        self.assertEqual(self.ids()["s"], self.held("ports")[self.ids()["p"]]["device_id"])

    def test_a_server_whose_port_is_known_late_takes_it_from_one_that_leaves(self):
        self.apply(stack(p=port(), old=server_on("p")))
        new = server(networks=[{"port": attr("t", "label")}])
        self.apply(stack(p=port(), t=thing(label=ref("p")), new=new))
        self.assertEqual([self.ids()["new"]], list(self.held("servers")))

    def test_a_server_that_moves_keeps_its_port_without_a_question(self):
        self.apply(stack(p=port(), a=server_on("p")))
        self.lab.engine.protect("test")
        lines = moves("b: a\nq: p")
        self.apply(stack(q=port(), b=server_on("q")), moves=lines, observer=Asker(agree=False))
        self.assertEqual(self.ids()["b"], self.held("ports")[self.ids()["q"]]["device_id"])
