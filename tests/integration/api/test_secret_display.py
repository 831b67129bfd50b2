"""What the API shows of secrets and of a guest's words, and what a rollback restores."""

import json

from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import GuestTest, ref, typed

OLD, NEW = "former-Sesame-1", "latest-Sesame-2"


class SecretDisplayTest(GuestTest):
    def stored(self):
        return b"".join(path.read_bytes() for path in self.folder.glob("heatlite.db*"))

    def test_previews_events_and_the_store_hold_no_secret(self):
        word = {"get_param": "word"}
        member = slow(value=word) | {"metadata": {"k": {"get_param": "users"}}}
        template = hot(
            {"a": member, "g": typed("ResourceGroup", count=1, resource_def=member)},
            parameters={
                "word": {"type": "string", "hidden": True},
                "users": {"type": "json", "hidden": True},
            },
        )
        body = {"template": template, "parameters": {"word": OLD, "users": {"alice": "pw-one"}}}
        shown = [self.demo.request("POST", "/stacks/preview", body | {"stack_name": "s"}, 200).json]
        url = self.demo.create(**body)
        body["parameters"]["word"] = NEW
        shown.append(self.demo.request("PUT", f"{url}/preview?show_nested=true", body, 200).json)
        shown += [self.demo.update(url, **body), self.demo.get(f"{url}/events?nested_depth=3")]
        for link in self.demo.resources(url)["g"]["links"]:
            shown += [self.demo.get(link["href"])] if link["rel"] == "nested" else []
        for secret in ("Sesame", "alice", "pw-one"):
            self.assertNotIn(secret, json.dumps(shown))
            self.assertNotIn(secret.encode(), self.stored())

    def test_a_guests_reason_is_shown_but_is_in_no_clear_column(self):
        resources = {
            "handle": typed("WaitConditionHandle"),
            "wait": typed("WaitCondition", handle=ref("handle"), timeout=600),
        }
        url = self.demo.begin(hot(resources))
        given = self.built(url, "handle")["attributes"]
        said = {"status": "FAILURE", "reason": "cannot log in as Sesame"}
        with self.assertLogs("heatlite", "DEBUG") as log:
            self.send("POST", given["endpoint"], said, token=given["token"])
            stack = self.demo.wait(url, "CREATE_FAILED")
        self.assertIn(said["reason"], stack["stack_status_reason"])
        self.assertIn(said["reason"], self.demo.resources(url)["wait"]["resource_status_reason"])
        self.assertNotIn("Sesame", "".join(log.output))
        self.assertNotIn(b"Sesame", self.stored())
        self.demo.delete(url)
        self.assertNotIn(b"Sesame", self.stored())


class RollbackTagsTest(GuestTest):
    def test_a_rollback_brings_back_the_tags(self):
        for name, tags in (("tagged", {"tags": "old"}), ("bare", {})):
            url = self.demo.create(hot({"a": slow()}), name, **tags)
            before = self.demo.get(url)["stack"]["tags"]
            failing = {"template": hot({"a": slow(), "b": slow(fail=True)}), "tags": "new"}
            stack = self.demo.update(
                url, ends="ROLLBACK_COMPLETE", disable_rollback=False, **failing
            )
            self.assertEqual(before, stack["tags"])
