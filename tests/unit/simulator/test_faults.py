import requests

from heatlite.simulator import Simulator, Timings
from tests.loopback import served
from tests.unit.simulator.base import SimulatorTest, User


def _shape(error):
    aborted = error.args[0]
    return type(error), type(aborted), type(aborted.args[1]), str(error)


class InjectionTest(SimulatorTest):
    def test_a_status_strikes_the_chosen_calls_and_has_no_effect(self):
        fault = self.simulator.inject(
            "block-storage", "POST", "^/volumes$", status=429, skip=1, count=2, retry_after=3
        )
        replies = [self.user.ask_for_volume() for _ in range(4)]
        self.assertEqual([202, 429, 429, 202], [reply.status_code for reply in replies])
        self.assertEqual("3", replies[1].headers["Retry-After"])
        self.assertEqual((2, 2), (fault.hits, len(self.held("volumes"))))
        self.assertEqual([202, 429, 429, 202], [call.status for call in self.simulator.calls[1:]])

    def test_one_action_can_be_singled_out_until_the_fault_is_removed(self):
        server_id = self.server()
        fault = self.simulator.inject(action="suspend", status=409, message="busy")
        self.assertEqual(202, self.user.act(server_id, "unlock").status_code)
        self.assertIn("busy", self.user.act(server_id, "suspend").text)
        fault.remove()
        self.assertEqual(202, self.user.act(server_id, "suspend").status_code)

    def test_a_rate_follows_its_seed(self):
        def statuses(seed):
            self.simulator.clear_faults()
            self.simulator.inject(status=503, rate=0.3, seed=seed)
            return [self.user.call("nova", "GET", "/limits").status_code for _ in range(60)]

        self.assertEqual(statuses(1), statuses(1))
        self.assertNotEqual(statuses(1), statuses(2))
        self.assertIn(statuses(1).count(503), range(10, 27))

    def test_a_dropped_connection_is_the_same_in_process_and_over_a_socket(self):
        errors = []
        with served(self.simulator) as url:
            for user in (self.user, User(self.simulator, url)):
                for drop, made in (("before", 0), ("after", 1)):
                    before = len(self.held("volumes"))
                    self.simulator.inject(drop=drop, count=1)
                    errors.append(self.assertRaises(requests.ConnectionError, user.ask_for_volume))
                    self.assertEqual(before + made, len(self.held("volumes")))
        self.assertEqual([_shape(errors[-1])] * 4, [_shape(error) for error in errors])

    def test_a_create_can_land_late(self):
        self.simulator.inject(method="POST", lands_after=5, status=504, count=1)
        self.assertEqual(504, self.user.ask_for_volume().status_code)
        self.wait(4.9)
        self.assertEqual([], self.user.get("cinder", "/volumes"))
        self.wait(0.2)
        self.assertEqual(
            ["creating"], [v["status"] for v in self.user.get("cinder", "/volumes/detail")]
        )

    def test_a_slow_call_times_out_and_is_still_carried_out(self):
        self.simulator.inject(method="POST", latency=20)
        began, body = self.time, {"volume": {"size": 1}}
        self.assertRaises(
            requests.ReadTimeout, self.user.call, "cinder", "POST", "/volumes", body, timeout=3
        )
        self.assertEqual((3, {}), (self.time - began, self.held("volumes")))
        self.wait(20)
        self.assertEqual(1, len(self.held("volumes")))

    def test_a_call_sleeps_before_and_after_its_effect_outside_any_transaction(self):
        seen = []
        simulator = Simulator(
            timings=Timings(latency=2),
            sleep=lambda seconds: seen.append((seconds, len(simulator.inventory()["volumes"]))),
        )
        self.addCleanup(simulator.close)
        User(simulator).ask_for_volume()
        self.assertEqual([(1, 0), (1, 1)], seen[-2:])

    def test_a_fault_that_could_never_show_is_refused(self):
        self.assertRaises(ValueError, self.simulator.inject, "nova", status=500)
        self.assertRaises(ValueError, self.simulator.inject, "compute")
        self.assertRaises(ValueError, self.simulator.inject, drop="during")
        self.assertRaises(ValueError, self.simulator.fail_next, "server")


class FailureTest(SimulatorTest):
    def test_a_server_that_fails_to_boot_has_a_fault_and_lets_go_of_all(self):
        volume_id = self.volume()
        self.simulator.fail_next("servers", message="no room")
        mapping = {"uuid": volume_id, "source_type": "volume", "destination_type": "volume"}
        failed = self.user.get("nova", f"/servers/{self.server(block_device_mapping_v2=[mapping])}")
        self.assertEqual(("ERROR", "no room"), (failed["status"], failed["fault"]["message"]))
        self.assertEqual(
            ({}, "available"), (self.held("ports"), self.held("volumes")[volume_id]["status"])
        )
        self.assertEqual("ACTIVE", self.user.get("nova", f"/servers/{self.server()}")["status"])

    def test_with_no_host_its_volume_stays_until_it_is_deleted_and_none_is_made(self):
        volume_id = self.volume()
        self.simulator.fail_next("servers")
        both = {"destination_type": "volume", "delete_on_termination": True}
        mappings = [
            {"uuid": volume_id, "source_type": "volume", **both},
            {"source_type": "blank", "volume_size": 1, **both},
        ]
        server_id = self.server(block_device_mapping_v2=mappings)
        self.assertEqual(["reserved"], [one["status"] for one in self.held("volumes").values()])
        self.user.call("nova", "DELETE", f"/servers/{server_id}")
        self.wait()
        self.assertEqual({}, self.held("volumes"))

    def test_a_volume_fails_with_a_message_and_then_fails_to_go(self):
        self.simulator.fail_next("volumes", message="no space")
        self.simulator.fail_next("volumes", "delete")
        volume_id = self.volume()
        self.assertEqual("error", self.held("volumes")[volume_id]["status"])
        [message] = self.user.get("cinder", f"/messages?resource_uuid={volume_id}")
        self.assertEqual("no space", message["user_message"])
        self.user.call("cinder", "DELETE", f"/volumes/{volume_id}")
        self.wait()
        self.assertEqual("error_deleting", self.held("volumes")[volume_id]["status"])

    def test_a_failed_backup_leaves_its_volume_available(self):
        volume_id = self.volume()
        self.simulator.fail_next("backups", message="no store")
        self.user.call("cinder", "POST", "/backups", {"backup": {"volume_id": volume_id}})
        self.wait()
        [backup] = self.held("backups").values()
        self.assertEqual(("error", "no store"), (backup["status"], backup["fail_reason"]))
        self.assertEqual("available", self.held("volumes")[volume_id]["status"])

    def test_a_failed_attach_or_resize_leaves_things_as_they_were(self):
        server_id, volume_id = self.server(), self.volume()
        before = self.simulator.inventory()
        self.simulator.fail_next("volumes", "attach")
        self.simulator.fail_next("servers", "resize")
        self.assertEqual(200, self.user.attach(server_id, volume_id).status_code)
        self.assertEqual(202, self.user.act(server_id, "resize", {"flavorRef": "84"}).status_code)
        self.wait()
        self.assertEqual(before, self.simulator.inventory())
