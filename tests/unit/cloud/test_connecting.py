"""Settings and real sockets, with servers that each test starts on loopback."""

import contextlib
import datetime
import http.server
import ipaddress
import json
import os
import socket
import ssl
import tempfile
import warnings
from pathlib import Path

import eventlet
import mock
import requests
import testtools
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from urllib3.exceptions import InsecureRequestWarning

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import load_credentials
from heatlite.cloud.errors import AuthenticationFailed, CloudError, OutcomeUnknown, Unavailable
from heatlite.cloud.guarded import GuardedAdapter, guarded
from heatlite.cloud.settings import CloudSettings
from heatlite.errors import Refused
from heatlite.scheduler import green
from tests.unit.cloud.stub import LOGIN, PROJECT, Stub

LOOPBACK = "127.0.0.1"


def certificate():
    """A self-signed one for the loopback address, followed by its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    today, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, today - day, today + day)
    signed = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return signed.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, plain
    )


class Handler(http.server.BaseHTTPRequestHandler):
    """Its `server` is a `Stub`."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, *headers = self.server.reply(self.command, self.path, self.headers)
        content = json.dumps(body).encode()
        self.send_response_only(status)
        for header in {"Content-Length": len(content), **dict(*headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET


class ConnectingTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "clouds.yaml"
        self.file.write_text("clouds: {}")
        environment = {"OS_CLIENT_CONFIG_FILE": str(self.file)}
        self.enterContext(mock.patch.dict(os.environ, environment, clear=True))
        self.socket = self.enterContext(socket.socket())
        self.socket.bind((LOOPBACK, 0))
        self.url = f"http://{LOOPBACK}:{self.socket.getsockname()[1]}"

    def serve(self, pem=None):
        self.socket.listen()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if pem:
            context.load_cert_chain(pem)
            self.url = self.url.replace("http", "https")
        self.stub = Stub(self.url)
        links = [{"rel": "self", "href": f"{self.url}/v3"}]
        self.stub.roots["/v3"] = (
            200,
            {"version": {"id": "v3.14", "status": "stable", "links": links}},
        )

        def accept():
            while True:
                connection, address = self.socket.accept()
                # A client may refuse the certificate, or give up waiting.
                with contextlib.suppress(OSError), connection:
                    peer = context.wrap_socket(connection, server_side=True) if pem else connection
                    with peer:
                        Handler(peer, address, self.stub)

        self.addCleanup(eventlet.spawn(accept).kill)

    def cloud(self, settings=None, suffix="/v3", **entry):
        entry["auth"] = {"auth_url": self.url + suffix, **LOGIN}
        self.file.write_text(yaml.safe_dump({"clouds": {"mine": entry}}))
        return Cloud(lambda: load_credentials("mine"), settings)

    def pem(self):
        path = self.folder / "server.pem"
        path.write_bytes(certificate())
        return str(path)

    def failure(self, kind, cloud):
        message = str(self.assertRaises(kind, lambda: cloud.project_id))
        self.assertNotIn("\n", message)
        self.assertNotIn(LOGIN["password"], message)
        return message

    def test_a_cloud_in_clouds_yaml_is_reached(self):
        self.serve()
        self.assertEqual((3, 71), self.cloud().storage.version)

    def test_a_cloud_in_the_environment_is_reached(self):
        self.serve()
        os.environ.update({f"OS_{key.upper()}": value for key, value in LOGIN.items()})
        os.environ["OS_AUTH_URL"] = f"{self.url}/v3"
        self.assertEqual(PROJECT, Cloud(lambda: load_credentials(None)).project_id)

    def test_a_password_in_netrc_is_not_sent(self):
        self.serve()
        netrc = self.folder / "netrc"
        netrc.write_text("default login somebody password elsewhere\n")
        os.environ["NETRC"] = str(netrc)
        self.cloud().rest("network").get("/v2.0/ports")
        self.assertNotIn("Authorization", self.stub.requests[0].headers)

    def test_tls_works_with_the_clouds_authority(self):
        pem = self.pem()
        self.serve(pem)
        self.assertEqual((3, 71), self.cloud(cacert=pem).storage.version)

    def test_a_certificate_that_is_not_trusted_is_refused(self):
        self.serve(self.pem())
        self.assertRegex(self.failure(CloudError, self.cloud()), "not trusted .* cacert")
        self.assertEqual(0, self.stub.logins)

    def test_requests_do_not_warn_when_verification_is_turned_off(self):
        self.serve(self.pem())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.assertEqual((3, 71), self.cloud(verify=False).storage.version)
        self.assertEqual([], [one for one in caught if one.category is InsecureRequestWarning])

    def test_a_wrong_password_is_named(self):
        self.serve()
        self.stub.login_status = 401
        self.assertIn(
            "'mine': authentication failed", self.failure(AuthenticationFailed, self.cloud())
        )

    def test_a_cloud_that_does_not_listen_is_given_up_early(self):
        cloud = self.cloud(suffix="")
        expected = f"cannot reach cloud 'mine' at {self.url}: "
        self.assertRegex(self.failure(Unavailable, cloud), f"{expected}.*(?i:refused)")
        self.assertLessEqual(cloud.call_count(), 5)

    def test_a_silent_cloud_times_out(self):
        self.socket.listen()
        cloud = self.cloud(CloudSettings(request_timeout=0.05, retries=0))
        self.assertIn("timed out", self.failure(Unavailable, cloud))

    def test_a_post_whose_reply_is_late_arrives_once(self):
        self.serve()
        given_up, answered = green.event(), green.event()
        self.stub.answer = lambda request: given_up.wait() or answered.send(True) or (202, {})
        cloud = self.cloud(CloudSettings(request_timeout=1))
        self.assertRaises(OutcomeUnknown, cloud.storage.client.volumes.create, 1)
        given_up.send()
        self.assertTrue(answered.wait(timeout=120))
        self.assertEqual(["POST"], [request.method for request in self.stub.requests])

    def test_a_lock_that_is_lost_while_connecting_stops_the_request(self):
        self.serve()
        for proxies in ({}, {"http": self.url}):
            check = mock.Mock(side_effect=[None, Refused("the lock is lost")])
            with requests.Session() as session, guarded(check):
                session.mount("http://", GuardedAdapter(pool_maxsize=1))
                self.assertRaises(Refused, session.post, f"{self.url}/v2.0/ports", proxies=proxies)
        self.assertEqual([], self.stub.requests)

    def test_an_unknown_cloud_is_named_with_the_nearest(self):
        self.cloud()
        message = self.failure(Refused, Cloud(lambda: load_credentials("mein")))
        self.assertRegex(message, f"no cloud 'mein' in {self.file}.*'mine'")

    def test_no_cloud_at_all_says_what_to_give(self):
        self.assertIn("--os-cloud", self.failure(Refused, Cloud(lambda: load_credentials(None))))

    def test_a_broken_file_is_located_but_not_quoted(self):
        cloud = self.cloud()
        self.file.write_text(f"clouds:\n  mine: {LOGIN['password']}: x\n")
        self.assertIn(f"{self.file}:2: not valid YAML", self.failure(Refused, cloud))

    def test_a_missing_authority_file_is_named(self):
        missing = str(self.folder / "missing.pem")
        self.assertIn(f"no file {missing}", self.failure(Refused, self.cloud(cacert=missing)))

    def test_variables_without_a_password_are_an_error(self):
        self.serve()
        os.environ["OS_AUTH_URL"] = f"{self.url}/v3"
        message = self.failure(Refused, Cloud(lambda: load_credentials(None)))
        self.assertRegex(message, "OS_.*password")
