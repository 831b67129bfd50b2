import requests
import testtools

from heatlite.simulator import Simulator

_ROOTS = {
    "nova": "compute/v2.1",
    "cinder": "volume/v3",
    "neutron": "network/v2.0",
    "glance": "image/v2",
}


class User:
    """Raw requests to a simulator, at recent microversions."""

    def __init__(self, simulator, url=None):
        self.url = url or simulator.URL
        self.http = requests.Session()
        self.http.trust_env = False
        if url is None:
            self.http.mount("http://", simulator.transport())
        self.http.headers["OpenStack-API-Version"] = "compute 2.96, volume 3.70"
        user = {"name": "demo", "domain": {"id": "default"}, "password": simulator.knobs.password}
        body = {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}}
        self.login = self.http.post(f"{self.url}/identity/v3/auth/tokens", json=body)
        self.http.headers["X-Auth-Token"] = self.login.headers["X-Subject-Token"]

    def call(self, service, method, path, body=None, **options):
        return self.http.request(
            method, f"{self.url}/{_ROOTS[service]}{path}", json=body, **options
        )

    def get(self, service, path):
        """What the reply wraps, or None if it is missing."""
        reply = self.call(service, "GET", path)
        return None if reply.status_code == 404 else next(iter(reply.json().values()))

    def ask_for_volume(self, **fields):
        return self.call("cinder", "POST", "/volumes", {"volume": {"size": 1, **fields}})

    def ask_for_server(self, **fields):
        image_id = self.get("glance", "/images?name=cirros")[0]["id"]
        server = {"name": "s", "flavorRef": "42", "imageRef": image_id, "networks": "auto"}
        return self.call("nova", "POST", "/servers", {"server": server | fields})

    def act(self, server_id, action, value=None):
        return self.call("nova", "POST", f"/servers/{server_id}/action", {action: value})

    def attach(self, server_id, volume_id):
        body = {"volumeAttachment": {"volumeId": volume_id}}
        return self.call("nova", "POST", f"/servers/{server_id}/os-volume_attachments", body)


class SimulatorTest(testtools.TestCase):
    """Time passes only through `wait`."""

    def setUp(self):
        super().setUp()
        self.time = 1_800_000_000.0
        self.simulator = self.open()
        self.user = User(self.simulator)

    def open(self, path=None, **options):
        simulator = Simulator(path, now=lambda: self.time, sleep=self.wait, **options)
        self.addCleanup(simulator.close)
        return simulator

    def wait(self, seconds=10):
        self.time += seconds

    def volume(self, **fields):
        volume_id = self.user.ask_for_volume(**fields).json()["volume"]["id"]
        self.wait()
        return volume_id

    def server(self, **fields):
        server_id = self.user.ask_for_server(**fields).json()["server"]["id"]
        self.wait()
        return server_id

    def held(self, kind):
        return self.simulator.inventory()[kind]

    def assert_empty(self):
        self.assertEqual(
            {}, {kind: held for kind, held in self.simulator.inventory().items() if held}
        )
