"""Only this test's own server is ever reached: names and connections go through stubs."""

import gzip
import http.server
import json
import os
import socket
import ssl
import tempfile
import threading
import time
from pathlib import Path

import mock
import testtools

from heatlite.api.inputs.definition import DefinitionReader, files_of
from heatlite.api.inputs.fetching import FetchSettings
from heatlite.errors import Refused
from heatlite.template.limits import Limits
from tests.integration.api.test_inputs import VERSION, giving, output, reading, using
from tests.unit.cloud.test_connecting import certificate

PUBLIC = "93.184.216.34"
INNER = [
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.7.7"),
    *("100.64.0.1", "192.0.0.192", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1%1"),
    *("fd00::1", "fec0::1", "ff0e::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1"),
    *("64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "2001:0:a00:1::"),
]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hosts.append(self.headers["Host"])
        page = self.server.pages.get(self.path)
        if callable(page):
            return page(self.wfile)
        self.send_response_only(404 if page is None else 302 if isinstance(page, str) else 200)
        self.send_header("Location", page if isinstance(page, str) else "")
        self.end_headers()
        return self.wfile.write(json.dumps(page).encode())


class FetchingTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.pages, self.server.hosts = {"/t.yaml": giving("fetched")}, []
        self.server.handle_error = lambda *_: None
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.names, self.dialled = {"site.test": [[PUBLIC]], "inner.test": [["10.0.0.1"]]}, []
        self.enterContext(mock.patch("socket.getaddrinfo", self.resolve))
        self.enterContext(mock.patch("urllib3.util.connection.create_connection", self.dial))

    def resolve(self, host, port, *_, **__):
        answers = self.names.get(host, [[host]])
        if not answers:
            raise socket.gaierror("no such name")
        found = answers.pop(0) if len(answers) > 1 else answers[0]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (one, port)) for one in found]

    def dial(self, address, *_, **__):
        self.dialled.append(address[0])
        connection = socket.socket()
        connection.connect(self.server.server_address)
        return connection

    def read(self, url="http://site.test/t.yaml", limits=None, stored=None, body=None, **options):
        inputs = DefinitionReader(limits or Limits(), FetchSettings(**options))
        return inputs.definition_of({"template_url": url} if body is None else body, stored)

    def refusal(self, url="http://site.test/t.yaml", **options):
        return str(self.assertRaises(Refused, self.read, url, **options)).replace(url, "URL")

    def test_a_template_and_those_that_it_names_are_fetched_once_and_not_listed(self):
        self.server.pages["/a/root"] = using("../t.yaml")
        found = self.read("http://site.test/a/root")
        self.assertEqual(found, self.read(stored=found, body={}))
        self.assertEqual(("fetched", {}), (output(found), files_of(found)))
        self.assertEqual(([PUBLIC] * 2, ["site.test"] * 2), (self.dialled, self.server.hosts))

    def test_types_are_fetched_unless_the_client_sent_them(self):
        url = "http://site.test/t.yaml"
        files = {"k.yaml": json.dumps(using("A::B"))}
        body = {"template": using("k.yaml"), "environment": {"resource_registry": {"A::B": url}}}
        self.assertEqual("fetched", output(self.read(body=body | {"files": files})))
        files[url] = json.dumps(giving("sent"))
        self.assertEqual("sent", output(self.read(body=body | {"files": files})))
        self.assertEqual([PUBLIC], self.dialled)

    def test_a_nested_url_is_guarded_and_get_file_fetches_nothing(self):
        nested = self.read(body={"template": using("http://inner.test/t.yaml")})
        self.assertRaisesRegex(Refused, "cannot be fetched", output, nested)
        data = self.read(body={"template": reading("http://site.test/t.yaml")})
        self.assertRaisesRegex(Refused, "was not found", output, data)
        self.assertEqual([], self.dialled)

    def test_inner_addresses_are_never_dialled(self):
        for address in INNER:
            self.names["site.test"] = [[address]]
            self.refusal()
            self.refusal(f"http://{f'[{address}]' if ':' in address else address}/t.yaml")
        self.assertEqual([], self.dialled)

    def test_public_addresses_of_both_families_are(self):
        public = [PUBLIC, "2606:2800:220:1::1", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]
        for address in public:
            self.names["site.test"] = [["10.0.0.1", address]]
            self.read()
        self.assertEqual(public, self.dialled)

    def test_the_operator_may_allow_networks(self):
        self.refusal("http://inner.test/t.yaml", allowed_networks="10.1.0.0/16")
        self.read("http://inner.test/t.yaml", allowed_networks="::1, 10.0.0.0/16")
        self.assertEqual(["10.0.0.1"], self.dialled)
        self.assertRaisesRegex(Refused, "allowed_networks", FetchSettings, allowed_networks="x")
        self.assertRaisesRegex(Refused, "schemes", FetchSettings, schemes="file")

    def test_redirects_are_followed_and_checked_again(self):
        pages = self.server.pages
        pages |= {"/ok": "t.yaml", "/in": "http://inner.test/t.yaml", "/file": "file:///t.yaml"}
        pages["/loop"] = "/loop"
        self.assertEqual("fetched", output(self.read("http://site.test/ok")))
        for path in ("in", "file", "loop"):
            self.refusal(f"http://site.test/{path}")
        self.assertEqual({PUBLIC}, set(self.dialled))

    def test_neither_a_second_look_up_nor_a_proxy_decides_the_address(self):
        self.names["site.test"] = [[PUBLIC], ["127.0.0.1"]]
        with mock.patch.dict(os.environ, http_proxy="http://inner.test", no_proxy=""):
            self.read()
        self.assertEqual([PUBLIC], self.dialled)

    def test_only_the_allowed_schemes_are_fetched(self):
        self.assertIn("fetches only http and https URLs", self.refusal("ftp://site.test/t.yaml"))
        self.assertIn("fetches only https URLs", self.refusal(schemes="https"))
        self.assertIn("fetches no URLs", self.refusal(schemes=""))
        self.assertEqual([], self.dialled)

    def test_a_certificate_must_be_trusted_and_fit_the_name_in_the_url(self):
        pem = Path(self.enterContext(tempfile.TemporaryDirectory()), "pem")
        pem.write_bytes(certificate())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        accept = self.server.socket.accept
        self.server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), "")
        self.names["127.0.0.1"] = [[PUBLIC]]
        self.refusal("https://127.0.0.1/t.yaml")
        with mock.patch.dict(os.environ, SSL_CERT_FILE=str(pem)):
            self.read("https://127.0.0.1/t.yaml")
            self.refusal("https://site.test/t.yaml")

    def test_a_compressed_reply_is_not_unpacked(self):
        body = gzip.compress(json.dumps(VERSION).encode())
        reply = b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + body
        self.server.pages["/t.yaml"] = lambda out: out.write(reply)
        self.assertIn("cannot be fetched", self.refusal())

    def test_every_failure_reads_the_same(self):
        def trickle(out):
            out.write(b"HTTP/1.0 200 OK\r\nSlow: ")
            while True:
                out.write(b"x")
                time.sleep(0.02)

        def cut(out):
            out.write(
                b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n" + json.dumps(VERSION).encode()
            )

        self.names["unknown.test"] = []
        pages = {"/data": {"secret": 1}, "/list": [1], "/big": giving("x" * 999), "/cut": cut}
        self.server.pages |= pages | {"/slow": trickle, "/junk": lambda out: out.write(b"SSH\n")}
        paths = [*pages, "/slow", "/junk", "/none", ":99999/"]
        urls = ["http://inner.test/", "http://unknown.test/", "http:///"]
        limits = Limits(max_template_size=900, max_fetch_seconds=1)
        messages = {
            self.refusal(url, limits=limits)
            for url in urls + [f"http://site.test{path}" for path in paths]
        }
        self.assertEqual(1, len(messages), messages)
