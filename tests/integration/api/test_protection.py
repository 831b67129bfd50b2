import json

from tests.integration.api.base import ServiceTest, hot, slow
from tests.unit.engine.base import volume


class ProtectionTest(ServiceTest):
    def protect(self, path="", is_on=True):
        """As `heatlite protect --project` does."""
        self.service.engine(self.demo.project, None).protect("test", path, is_on)

    def assertRefused(self, method, url, body=None):
        error = self.demo.request(method, url, body, 400).json["error"]
        self.assertIn("would delete, replace or erase what is protected", error["message"])

    def test_no_request_takes_what_is_protected_until_that_is_lifted(self):
        url = self.demo.create(hot({"inner": {"type": "in.yaml"}}), files=self.files(volume()))
        inner = self.demo.resources(url)["inner"]["links"][-1]["href"]
        objects = self.leaks()
        self.protect("inner.disk")
        self.assertRefused("DELETE", url)
        self.assertRefused("DELETE", inner)
        self.assertRefused("DELETE", f"{url}/abandon")
        self.assertRefused("PUT", url, {"template": hot()})
        self.assertRefused("PATCH", url, {"files": self.files({"type": "OS::Heat::None"})})
        self.assertEqual(("CREATE_COMPLETE", objects), (self.demo.status(url), self.leaks()))
        self.demo.update(url, "PATCH", files=self.files(volume(size=2)))
        self.protect(is_on=False)
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_a_cancel_whose_rollback_would_take_it_ends_in_a_failure(self):
        url = self.demo.create(hot())
        failing = {"disk": volume(), "bad": slow(fail=True) | {"depends_on": "disk"}}
        self.demo.update(url, ends="UPDATE_FAILED", template=hot(failing))
        self.protect("disk")
        self.demo.request("PUT", url, {"template": hot({"disk": volume(), "a": slow(99)})}, 202)
        self.demo.request("POST", f"{url}/actions", {"cancel_update": None}, 200)
        reason = self.demo.wait(url, "UPDATE_FAILED")["stack_status_reason"]
        self.assertIn("cancelled (not rolled back", reason)
        self.assertEqual(1, len(self.leaks()["volumes"]))

    def test_a_preview_of_such_an_update_is_refused_too(self):
        url = self.demo.create(hot({"disk": volume()}))
        self.protect()
        self.assertRefused("PUT", f"{url}/preview", {"template": hot()})

    @staticmethod
    def files(disk):
        return {"in.yaml": json.dumps(hot({"disk": disk}))}
