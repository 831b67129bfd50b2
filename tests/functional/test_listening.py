"""`heatlite serve` as an operator runs it: from a configuration file, on real sockets."""

import contextlib
import datetime
import http.client
import ipaddress
import json
import resource
import signal
import socket

import requests
import testtools
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.functional.base import PATIENCE, wait_for
from tests.functional.serving import LOOPBACK, ServingTest


def certificate_and_key():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(names, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return certificate.public_bytes(pem).decode(), private.decode()


class ListeningTest(ServingTest):
    def test_tls_is_served_whatever_other_clients_do_and_the_log_follows_a_request(self):
        certificate, key = map(self.write, ("cert.pem", "key.pem"), certificate_and_key())
        self.serve(f"cert_file = {certificate}\nkey_file = {key}")
        self.enterContext(socket.create_connection(self.address))
        socket.create_connection(self.address).close()
        self.assertRaises(requests.ConnectionError, requests.get, self.url.replace("s:", ":"))
        self.assertRaises(requests.exceptions.SSLError, requests.get, self.url)
        reply = self.ask("POST", self.stacks, json=self.new_stack("s"), verify=certificate)
        self.assertTrue(reply.headers["Location"].startswith(f"https://{LOOPBACK}:"))
        self.service.wait_for("CREATE_COMPLETE")
        self.service.process.terminate()
        log = self.finish(self.service).stderr
        self.assertRegex(log, rf"\[{reply.headers['X-OpenStack-Request-Id']}\].*CREATE_COMPLETE")
        self.assertNotIn(self.headers["X-Auth-Token"], log)

    def test_a_certificate_that_cannot_be_used_is_named(self):
        certificate = self.write("cert.pem", certificate_and_key()[0])
        other = self.write("key.pem", certificate_and_key()[1])
        for key, cause in ((other, "match"), ("missing.pem", "No such file")):
            service = self.start_service(f"cert_file = {certificate}\nkey_file = {key}")
            self.assertRegex(self.finish(service, status=2).stderr, f"key_file '{key}'.*{cause}")

    @testtools.skipUnless(hasattr(socket, "TCP_INFO"), "only Linux tells that a client has gone")
    def test_after_a_freeze_only_requests_that_are_still_awaited_are_carried_out(self):
        self.serve()
        self.service.process.send_signal(signal.SIGSTOP)
        gone, patient = (http.client.HTTPConnection(*self.address) for _ in range(2))
        for name, client in {"gone": gone, "patient": patient}.items():
            self.addCleanup(client.close)
            client.request("POST", self.stacks, json.dumps(self.new_stack(name)), self.headers)
        gone.close()
        self.service.process.send_signal(signal.SIGCONT)
        self.assertEqual(201, patient.getresponse().status)
        wait_for(lambda: self.service.stderr.count("POST") == 2, "both answers")
        listed = self.ask("GET", self.stacks).json()["stacks"]
        self.assertEqual(["patient"], [one["stack_name"] for one in listed])

    def connect(self, sent):
        client = self.enterContext(socket.create_connection(self.address, PATIENCE))
        client.sendall(sent.encode())
        return client

    def test_headers_that_come_too_slowly_are_refused_and_not_carried_out(self):
        self.serve("max_header_seconds = 5")
        stack = self.ask("POST", self.stacks, json=self.new_stack("s")).headers["Location"]
        rested = self.enterContext(contextlib.closing(http.client.HTTPConnection(*self.address)))
        rested.request("GET", "/healthcheck")
        rested.getresponse().read()
        token = f"X-Auth-Token: {self.headers['X-Auth-Token']}"
        slow = self.connect(f"DELETE {stack.removeprefix(self.url)} HTTP/1.1\r\n{token}\r\n")
        silent = self.connect("")
        unwanted = self.connect(f"POST {self.stacks} HTTP/1.1\r\nContent-Length: 9\r\n\r\n")
        self.assertRegex(slow.makefile().read(), r"(?s)^HTTP/1.1 408.*max_header_seconds")
        self.assertEqual("", silent.makefile().read())
        self.assertIn(" 401 ", unwanted.makefile().read())
        rested.request("GET", stack.removeprefix(self.url), headers=self.headers)
        self.assertIn(b'"CREATE_', rested.getresponse().read())

    def test_clients_that_keep_the_service_waiting_give_their_places_to_others(self):
        self.serve("max_connections = 3\nmax_header_seconds = 3600")
        token = f"X-Auth-Token: {self.headers['X-Auth-Token']}"
        slow_body = f"POST {self.stacks} HTTP/1.1\r\n{token}\r\nContent-Length: 9\r\n\r\n{{"
        for sent in ("", "GET / HTTP/1.1\r\nX", slow_body):
            for _ in range(3):
                self.connect(sent)
            self.assertEqual(200, self.ask("GET", self.stacks).status_code)

    @testtools.skipUnless(hasattr(resource, "prlimit"), "it needs prlimit")
    def test_it_serves_again_after_running_out_of_files(self):
        self.serve()
        resource.prlimit(self.service.process.pid, resource.RLIMIT_NOFILE, (40, 40))
        with contextlib.ExitStack() as crowd:
            for _ in range(40):
                crowd.enter_context(socket.create_connection(self.address))
            self.service.wait_for("cannot accept a connection")
        self.assertEqual(200, self.ask("GET", "/healthcheck").status_code)
