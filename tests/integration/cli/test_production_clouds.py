"""A stack's life from the command line, in each production cloud that the simulator behaves as."""

import contextlib
import os

from heatlite.scheduler import green
from heatlite.simulator import Simulator
from heatlite.simulator.clouds import CLOUDS
from tests.integration.cli.base import CommandTest, volume
from tests.lives.case import ref, resource

APPLY = "apply s -t t.yaml --simulate --yes"


def resources(flavor="m1.tiny", size=1):
    networks = [{"port": ref("port")}]
    return {
        "net": resource("OS::Neutron::Net", name="lan"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.8.0.0/24"),
        "port": resource("OS::Neutron::Port", network=ref("net")),
        "server": resource("OS::Nova::Server", image="cirros", flavor=flavor, networks=networks),
        "data": volume(size=size),
        "link": resource(
            "OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("data")
        ),
    }


class LifeTest(CommandTest):
    def cloud(self):
        path = self.folder / ".local/state/heatlite/simulator.db"
        return contextlib.closing(Simulator(path, now=self.clock.time))

    def live(self):
        self.template(resources())
        self.heatlite(APPLY)
        self.template(resources("m1.small", size=2))
        self.heatlite(APPLY)
        self.heatlite("drift s --simulate --exit-code")
        with self.cloud() as cloud:
            (net,), (server,) = (cloud.inventory()[kind] for kind in ("networks", "servers"))
            cloud.set("networks", net, name="other")
            cloud.set("servers", server, status="SHUTOFF")
        drifted = self.heatlite("drift s --simulate -f json").json
        self.assertEqual({"net", "server"}, {one["path"] for one in drifted})
        self.heatlite(f"{APPLY} --repair")
        self.heatlite("drift s --simulate --exit-code")
        self.heatlite("delete s --simulate --yes")
        # Long enough for a request that is still on its way to land.
        green.pause(120)
        with self.cloud() as cloud:
            self.assertEqual({}, {kind: left for kind, left in cloud.inventory().items() if left})

    def test_create_update_drift_repair_and_delete(self):
        for name in (*CLOUDS, ",".join(CLOUDS)):
            with self.subTest(name):
                os.environ["OS_SIMULATOR__BEHAVE_AS"] = name
                self.live()
