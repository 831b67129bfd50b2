"""What is sent again, what never is, and what the failures say."""

import functools

import mock
import requests
import urllib3

from heatlite.cloud.errors import (
    AuthenticationFailed,
    CloudError,
    Conflict,
    NotFound,
    NotRouted,
    OutcomeUnknown,
    Unavailable,
)
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import TaskRunner, Timeout, green
from tests.unit.cloud.stub import URL, StubTest, together

CREATED = (202, {"volume": {"id": "new"}})
PASSING = [
    (500, {}),
    (503, b"<html>busy</html>"),
    (504, {}),
    requests.ConnectionError("reset"),
    requests.ReadTimeout("silence"),
    requests.exceptions.ChunkedEncodingError("half a body"),
]


class SessionTest(StubTest):
    def create(self):
        return self.cloud.storage.client.volumes.create(1).id

    def read(self):
        return self.cloud.rest("network").get("/v2.0/ports")

    def test_a_read_is_repeated_through_passing_failures(self):
        self.stub.replies = [*PASSING, (429, {}), (200, {"ports": []})]
        self.assertEqual({"ports": []}, self.read())

    def test_a_read_gives_up_as_a_transient_failure(self):
        self.stub.answer = lambda request: (503, b"<h1>Too busy</h1>")
        error = self.assertRaises(Unavailable, self.read)
        self.assertEqual("Neutron answered 503: Too busy", str(error))
        self.assertEqual(CloudSettings().retries + 1, len(self.stub.requests))

    def test_a_post_that_may_have_arrived_is_never_sent_again(self):
        senders = (self.create, lambda: self.cloud.storage.attach("server", "volume", None))
        for failure in [*PASSING, (303, {}, {"Location": f"{URL}/made"})]:
            for send in senders:
                self.stub.replies, self.stub.requests = [failure], []
                self.assertRaises(OutcomeUnknown, send)
                self.assertEqual(1, len(self.stub.requests), failure)

    def test_a_post_that_was_turned_away_is_sent_again(self):
        refused = requests.ConnectionError()
        refused.__cause__ = urllib3.exceptions.NewConnectionError(None, "refused")
        self.stub.replies = [refused, (429, {}, {"Retry-After": "20"}), CREATED]
        self.assertEqual("new", self.create())
        self.assertGreaterEqual(self.clock.elapsed, 20)

    def test_a_post_follows_an_endpoint_that_has_moved(self):
        self.stub.replies = [(308, {}, {"Location": "/elsewhere/volumes"}), CREATED]
        self.assertEqual("new", self.create())
        self.assertEqual("/elsewhere/volumes", self.paths()[-1])

    def test_a_full_quota_is_neither_a_rate_limit_nor_an_expired_token(self):
        for status, wrapper in ((403, "forbidden"), (413, "overLimit")):
            headers = {"Retry-After": "1", "x-openstack-request-id": "req-1"}
            self.stub.replies = [(status, {wrapper: {"message": "Quota\n exceeded"}}, headers)]
            error = self.assertRaises(CloudError, self.create)
            self.assertEqual(f"Cinder answered {status}: Quota exceeded", str(error))
            self.assertEqual(("req-1", False), (error.request_id, error.transient))
        self.assertEqual((2, 1), (len(self.stub.requests), self.stub.logins))

    def test_a_quota_of_minus_one_is_unlimited(self):
        absolute = {"maxTotalVolumes": -1, "totalVolumesUsed": 3}
        absolute |= {"maxTotalVolumeGigabytes": 10, "totalGigabytesUsed": 4}
        self.stub.replies = [(200, {"limits": {"absolute": absolute, "rate": []}})]
        self.assertEqual({"gigabytes": 6}, self.cloud.quota_left("block-storage"))

    def test_a_conflict_is_left_to_the_caller(self):
        self.stub.replies = [(409, {"NeutronError": {"message": "in use"}})]
        self.assertIn("in use", str(self.assertRaises(Conflict, self.read)))

    def test_a_page_that_is_not_json_is_named_as_such(self):
        self.stub.replies = [(200, b"<html>Welcome</html>")]
        self.assertIn("did not answer in JSON", str(self.assertRaises(CloudError, self.read)))

    def test_an_expired_token_is_renewed(self):
        self.stub.replies = [(401, {}), CREATED]
        self.assertEqual("new", self.create())
        self.assertEqual("token2", self.stub.requests[-1].headers["X-Auth-Token"])

    def test_a_token_is_renewed_before_the_cloud_refuses_it(self):
        self.stub.token_expiry = "2001-01-01T00:00:00Z"
        self.read()
        first = self.stub.requests[-1].headers["X-Auth-Token"]
        green.pause(2)
        self.read()
        self.assertNotEqual(first, self.stub.requests[-1].headers["X-Auth-Token"])

    def test_a_token_that_cannot_be_renewed_is_said_to_have_expired(self):
        self.read()
        self.stub.replies, self.stub.login_status = [(401, {})], 401
        error = self.assertRaises(AuthenticationFailed, self.create)
        self.assertIn("authentication expired", str(error))

    def test_a_wrong_password_is_tried_once(self):
        self.stub.login_status = 401
        error = self.assertRaises(AuthenticationFailed, self.read)
        self.assertIn("check the user, password and project", str(error))
        self.assertEqual(1, self.stub.logins)

    def test_a_refused_login_is_not_tried_again_until_the_next_operation(self):
        self.read()
        self.stub.answer, self.stub.login_status = lambda request: (401, {}), 401
        for _ in range(2):
            together(*[lambda: self.assertRaises(AuthenticationFailed, self.read)] * 20)
        self.assertEqual(2, self.stub.logins)
        self.stub.answer, self.stub.login_status = lambda request: (200, {}), 201
        self.cloud.forget()
        self.assertEqual({}, self.read())

    def test_a_refused_login_is_tried_again_after_five_minutes(self):
        self.stub.login_status = 401
        self.assertRaises(AuthenticationFailed, self.read)
        self.stub.login_status = 201
        green.pause(301)
        self.assertEqual({}, self.read())

    def test_a_gateways_404_is_not_taken_for_a_missing_object(self):
        pages = (b"", b"404 page not found", b"<html>Not Found</html>", b'"x"', b'{"error": "x"}')
        for page in (*pages, b'{"message": "no Route matched", "request_id": "1"}'):
            self.stub.answer = lambda request, page=page: (404, page)
            for method in ("GET", "HEAD", "DELETE", "POST"):
                error = self.assertRaises(
                    NotRouted, self.cloud.rest("network").request, method, "/x"
                )
                self.assertIsNone(error.status)

    def test_a_create_that_a_gateway_did_not_route_is_sent_again(self):
        self.stub.replies = [(404, b"404 page not found"), CREATED]
        self.assertEqual("new", self.create())

    def test_a_services_404_is_known_by_its_request_id_or_its_json(self):
        for reply in [
            (b"", {"x-openstack-request-id": "req-1"}),
            (b"", {"x-compute-request-id": "req-1"}),
            (b"<html><h1>Not Found</h1></html>", {"X-Trans-Id": "tx1"}),
            (b"NoSuchKey", {"X-Trans-Id": "tx1-default"}),
            (b'{"itemNotFound": {"code": 404, "message": "x"}}',),
            (b'{"NeutronError": {"type": "PortNotFound", "message": "x"}}',),
            (b'{"message": "x", "code": "404 Not Found", "title": "Not Found"}',),
            (b'{"faultcode": "Client", "faultstring": "x"}',),
            (b'{"error_message": {"faultstring": "x"}}',),
        ]:
            self.stub.replies = [(404, *reply)]
            self.assertEqual(404, self.assertRaises(NotFound, self.read).status)

    def test_a_gateways_404_to_a_login_is_not_a_refusal(self):
        self.read()
        self.stub.replies = [(401, {})]
        logins = [(404, b"404 page not found"), self.stub._log_in()]
        with mock.patch.object(self.stub, "_log_in", side_effect=logins):
            self.assertEqual({}, self.read())

    def test_requests_are_capped_for_each_service(self):
        cloud = self.connect(CloudSettings(max_requests=3))
        self.stub.answer = lambda request: green.pause(1) or (200, {})
        calls = [functools.partial(cloud.rest(s).get, "/x") for s in ("network", "compute")]
        together(*calls * 12)
        self.assertEqual((4, 1), (round(self.clock.elapsed), self.stub.logins))

    def test_a_timeout_cuts_the_retries_short(self):
        self.stub.answer = lambda request: (429, {}, {"Retry-After": "60"})
        self.assertRaises(Timeout, TaskRunner(self.read), timeout=5)
        self.assertEqual(5, round(self.clock.elapsed))
