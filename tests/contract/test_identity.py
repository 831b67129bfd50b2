from keystoneauth1 import exceptions, session
from keystoneauth1.identity import v3

from tests.contract.base import NOBODY, ContractTest

_AS_IT_IS = {"authenticated": False, "raise_exc": False}


class IdentityTest(ContractTest):
    def test_a_wrong_password_is_refused(self):
        auth = v3.Password(**{**self.region.config["auth"], "password": "wrong"})
        self.assertRaises(exceptions.Unauthorized, session.Session(auth).get_token)

    def test_a_revoked_token_is_refused(self):
        token = self.session.get_token()
        url = (
            self.session.get_endpoint(service_type="identity", version="3").rstrip("/")
            + "/auth/tokens"
        )
        headers = {"X-Auth-Token": token, "X-Subject-Token": token}
        statuses = [
            self.session.request(url, method, headers=headers, **_AS_IT_IS).status_code
            for method in ("GET", "DELETE", "GET")
        ]
        self.assertEqual([200, 204, 401], statuses)

    def test_every_service_is_discovered(self):
        majors = {"identity": 3, "image": 2, "compute": 2, "block_storage": 3, "network": 2}
        found = {name: getattr(self.sdk, name).get_endpoint_data() for name in majors}
        self.assertEqual(majors, {name: data.api_version[0] for name, data in found.items()})
        self.assertGreaterEqual(found["compute"].max_microversion, (2, 96))
        self.assertGreaterEqual(found["block_storage"].max_microversion, (3, 70))

    def test_a_missing_object_gives_404_with_a_request_id(self):
        paths = {
            "compute": "servers",
            "block_storage": "volumes",
            "network": "ports",
            "image": "images",
        }
        for service, path in paths.items():
            reply = getattr(self.sdk, service).get(f"/{path}/{NOBODY}")
            self.assertEqual(404, reply.status_code)
            self.assertIn(NOBODY, reply.text)
            self.assertTrue(reply.headers["x-openstack-request-id"].startswith("req-"))
