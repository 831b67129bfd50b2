from heatlite.engine import parse_moves
from heatlite.plugin import Impact
from heatlite.resources.barbican.api import SecretContainers, Secrets
from tests.integration.resources.heat_base import (
    HeatTypeTest,
    attr,
    resource,
    stored_bytes,
    template,
)
from tests.unit.engine.base import ref

KEY = {"type": "key", "algorithm": "aes", "bit_length": 256}
PAIR = {"type": "asymmetric", "algorithm": "rsa", "bit_length": 2048}
BINARY = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}


def barbican(kind, **properties):
    return resource(f"OS::Barbican::{kind}", **properties)


class KeyManagerTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.secrets = self.lab.cloud.collection(Secrets)

    def test_a_payload_is_in_no_plan_event_or_stored_text(self):
        def document(payload):
            copy = resource("Value", value=attr("secret", "decrypted_payload"))
            return template({"secret": barbican("Secret", payload=payload), "copy": copy})

        self.apply(document("open sesame"))
        changes = self.lab.plan(document("open barley")).changes
        self.assertEqual(Impact.ERASES, next(c.impact for c in changes if c.path == "secret"))
        self.lab.simulator.inject("key-manager", "POST", status=400, message="not open barley")
        self.assertNotIn("barley", self.failure(document("open barley")))
        shown = str([(c.before, c.after, c.reasons) for c in changes]) + str(stored_bytes(self.lab))
        self.assertNotRegex(shown, "sesame|barley")

    def take_over(self, payload):
        theirs = self.secrets.create({"payload": "theirs", "payload_content_type": "text/plain"})
        moves = parse_moves(f"s: {{id: {theirs['id'].rpartition('/')[2]}}}", "moves.yaml")
        document = template({"s": barbican("Secret", payload=payload)}, url=ref("s"))
        return theirs["id"], self.apply(document, moves=moves).outputs["url"]

    def test_a_secret_that_is_taken_over_by_its_bare_id_is_referred_to_by_its_url(self):
        self.assertEqual(*self.take_over("theirs"))
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_another_payload_than_the_templates_is_drift_if_it_may_be_read(self):
        self.take_over("open sesame")
        [drift] = self.lab.engine.drift("test")
        self.assertEqual(["payload"], list(drift.properties))
        self.assertNotRegex(str(drift), "theirs|sesame")
        self.lab.simulator.inject("key-manager", "GET", "payload", status=403)
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_a_secret_without_a_payload_has_none(self):
        found = self.outputs({"s": barbican("Secret")}, payload=attr("s", "decrypted_payload"))
        self.assertEqual({"payload": None}, found)

    def test_a_namesake_with_another_payload_is_not_taken_after_a_lost_request(self):
        document = template({"s": barbican("Secret", name="db", payload="ours")})
        theirs = {"name": "db", "payload": "theirs", "payload_content_type": "text/plain"}
        lost = self.lab.simulator.inject("key-manager", "POST", drop="before")
        step = 0
        while not any(
            c.path == "/secrets" and c.method == "POST" for c in self.lab.simulator.calls
        ):
            self.lab.restart()
            self.lab.crash(step := step + 1, lambda: self.lab.apply(document))
        lost.remove()
        self.lab.restart()
        secrets = self.lab.cloud.collection(Secrets)
        secrets.create(theirs)
        self.apply(document)
        self.assertEqual("ours", secrets.text(self.ids()["s"]))

    def test_a_container_takes_a_url_of_any_host_an_id_or_a_name(self):
        urls = [self.secrets.create({"name": name})["id"] for name in "abc"]
        spellings = [urls[0].replace("simulator", "other"), urls[1].split("/")[-1], "c"]
        entries = [{"name": name, "ref": one} for name, one in zip("abc", spellings, strict=True)]
        box = barbican("GenericContainer", secrets=entries)
        found = self.outputs({"box": box}, refs=attr("box", "secret_refs"))
        self.assertEqual(dict(zip("abc", urls, strict=True)), found["refs"])
        self.lab.delete()
        self.assertEqual(["secrets"], list(self.lab.leaks()))

    def test_a_container_follows_its_replaced_secret(self):
        box = barbican("CertificateContainer", certificate_ref=ref("s"))
        for payload in ("old", "new"):
            self.apply(template({"s": barbican("Secret", payload=payload), "box": box}))
        members = self.lab.cloud.collection(SecretContainers).members(self.ids()["box"])
        self.assertEqual("new", self.secrets.text(members["certificate"]))

    def test_a_passphrase_is_used_and_not_shown(self):
        pair = barbican("Order", **PAIR, pass_phrase="open sesame")
        found = self.outputs({"pair": pair}, show=attr("pair", "show"))
        self.assertNotIn("sesame", str(found))
        members = self.lab.cloud.collection(SecretContainers).members(
            found["show"]["container_ref"]
        )
        self.assertEqual("open sesame", self.secrets.text(members["private_key_passphrase"]))

    def test_a_retained_order_keeps_its_key(self):
        self.apply(template({"key": barbican("Order", **KEY) | {"deletion_policy": "Retain"}}))
        self.lab.delete()
        self.assertEqual({"orders", "secrets"}, set(self.lab.leaks()))

    def test_an_order_whose_key_is_gone_is_repaired(self):
        document = template({"key": barbican("Order", **KEY)}, url=attr("key", "secret_ref"))
        self.secrets.delete(self.apply(document).outputs["url"])
        self.assertEqual(["key"], [one.path for one in self.lab.engine.drift("test")])
        self.assertIsNotNone(self.secrets.get(self.apply(document, repair=True).outputs["url"]))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_failed_order_says_why_and_can_be_deleted(self):
        document = template({"key": barbican("Order", **KEY | {"algorithm": "rot13"})})
        self.assertIn("not supported", self.failure(document))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_what_barbican_would_refuse_is_refused_first(self):
        twice = [{"name": name, "ref": "x"} for name in "ab"]
        for definition, cause in (
            (barbican("Secret", payload="abc", **BINARY), "not base64"),
            (barbican("Secret", payload="abc", payload_content_encoding="base64"), "goes with"),
            (barbican("Secret", payload_content_type="text/plain"), "empty"),
            (barbican("Order", type="certificate"), "no longer"),
            (barbican("Order", type="key", algorithm="aes"), "bit_length"),
            (barbican("Order", **KEY, pass_phrase="sesame"), "asymmetric"),
            (barbican("GenericContainer", secrets=twice), "same secret twice"),
            (barbican("RSAContainer", public_key_ref="x"), "private_key_ref"),
            (barbican("CertificateContainer", certificate_ref="x"), "no secret 'x'"),
        ):
            self.assertIn(cause, self.refused(template({"r": definition})))
