"""What is sent again, what never is, and what the failures say."""

import functools

import requests
import urllib3

from heatlite.cloud.errors import (
    AuthenticationFailed,
    CloudError,
    Conflict,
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
