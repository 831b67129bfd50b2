"""`history`, `template` and `--revision`."""

import getpass
import shlex
import shutil
import stat

from heatlite.template.definition import Definition
from heatlite.template.gather import gather
from heatlite.template.layout import as_folder
from heatlite.template.limits import Limits
from tests.integration.cli.base import CommandTest, fake, volume

PASSWORD = "correct-horse-battery"


class HistoryTest(CommandTest):
    def heatlite(self, line, *args, **kwargs):
        return super().heatlite(f"{line} --simulate", *args, **kwargs)

    def history(self, *keys):
        found = self.heatlite("history s -f json").json
        return [tuple(one[key] for key in keys) for one in found]

    def first_version(self):
        """A nested template, a script, an environment and a hidden value. Gives the flags."""
        resources = {
            "disk": volume(availability_zone={"get_param": "zone"}),
            "inner": {"type": "My::Inner"},
            "login": fake(value={"get_param": "password"}),
        }
        parameters = {"zone": {"type": "string"}, "password": {"type": "string", "hidden": True}}
        outputs = {"login": {"value": {"get_param": "password"}}}
        self.template(resources, "src/app/t.yaml", parameters=parameters, outputs=outputs)
        self.template({"boot": fake(value={"get_file": "boot.sh"})}, "src/lib/inner.yaml")
        self.write("src/lib/boot.sh", "echo one\n")
        registry = {"My::Inner": "lib/inner.yaml"}
        self.write("src/env.yaml", {"resource_registry": registry, "parameters": {"zone": ""}})
        return f"-t src/app/t.yaml -e src/env.yaml -P password={PASSWORD}"

    def two_versions(self):
        """Gives the plan for going back with the first version's files, which are then gone."""
        flags = self.first_version()
        self.heatlite(f"apply s {flags}")
        self.write("src/lib/boot.sh", "echo two\n")
        self.heatlite(f"apply s {flags} -P zone=nova -P password=second-secret --yes")
        self.first_version()
        expected = self.heatlite(f"plan s {flags} -f json").json
        self.assertLessEqual(
            {"disk", "inner.boot", "login"}, {c["path"] for c in expected["changes"]}
        )
        shutil.rmtree("src")
        return expected

    def test_each_change_is_listed_with_its_user_message_and_result(self):
        self.template({"disk": volume()})
        self.heatlite("apply s -t t.yaml --message 'The first'")
        for unchanged in ("apply s -t t.yaml", "check s", "protect s", "unprotect s"):
            self.heatlite(unchanged)
        self.template({"disk": volume(size=2), "bad": fake(fail=True)})
        self.heatlite("apply s -t t.yaml", 1)
        self.heatlite("apply s --revision 1 -P nothing=1", 2)
        self.heatlite("delete s --yes")
        me = getpass.getuser()
        self.assertEqual(
            [
                (1, me, "The first", "CREATE", "COMPLETE", "1 to create"),
                (2, me, None, "UPDATE", "FAILED", "1 to create, 1 to update"),
                (3, me, None, "DELETE", "COMPLETE", "2 to delete; 1 erases data"),
            ],
            self.history("revision", "user", "message", "action", "status", "summary"),
        )
        self.assertRegex(
            self.heatlite("history s").stdout, rf"\n1 +\S+Z +{me} +CREATE .* The first\n"
        )
        self.assertIn("Resource CREATE failed", self.heatlite("history s --revision 2").stdout)

    def test_a_revision_shows_the_plan_that_was_carried_out_and_no_secret(self):
        flags = self.first_version()
        self.heatlite(f"apply s {flags}")
        flags += " -P zone=nova -P password=second-secret"
        planned, text = (self.heatlite(f"plan s {flags} {form}") for form in ("-f json", ""))
        self.heatlite(f"apply s {flags} --yes --message 'now second-secret'")
        shown = self.heatlite("history s --revision 2 -f json")
        self.assertEqual(planned.json, {key: shown.json[key] for key in planned.json})
        self.assertIn(text.stdout, self.heatlite("history s --revision 2").stdout)
        self.assertNotRegex(shown.stdout, f"{PASSWORD}|second-secret")

    def test_a_revision_whose_key_is_lost_does_not_read_as_failed(self):
        self.template({"disk": volume()})
        self.heatlite("apply s -t t.yaml")
        (self.folder / ".local/state/heatlite/key").unlink()
        self.heatlite("delete s --yes")
        expected = [("CREATE", "UNKNOWN"), ("DELETE", "COMPLETE")]
        self.assertEqual(expected, self.history("action", "status"))

    def test_going_back_gives_the_plan_that_the_lost_files_would(self):
        expected = self.two_versions()
        self.assertEqual(expected, self.heatlite("plan s --revision 1 -f json").json)
        self.assertIn("consent", self.heatlite("apply s --revision 1", 2).stderr)
        self.heatlite("apply s --revision 1 --yes")
        self.assertEqual(f"{PASSWORD}\n", self.heatlite("output s login").stdout)
        self.assertEqual(
            expected["changes"], self.heatlite("history s --revision 3 -f json").json["changes"]
        )

    def test_the_written_files_give_that_plan_too(self):
        expected = self.two_versions()
        said = self.heatlite("template s --revision 1 --out old").stdout
        command = said.partition("To compare: heatlite ")[2].strip()
        self.assertEqual(expected, self.heatlite(f"{command} -f json").json)
        self.assertEqual("echo one\n", (self.folder / "old/lib/boot.sh").read_text())
        self.assertEqual(0o600, stat.S_IMODE((self.folder / "old/parameters.json").stat().st_mode))
        self.assertIn("not empty", self.heatlite("template s --out old", 2).stderr)
        latest = self.heatlite("template s --out new -f json").json
        flags = shlex.join(word for one in latest["environments"] for word in ("-e", one))
        self.heatlite(f"plan s -t {latest['template']} {flags} --exit-code")

    def test_a_saved_plan_keeps_its_message_unless_another_is_given(self):
        for size, given in ((1, ""), (2, "--message other")):
            self.template({"disk": volume(size=size)})
            self.heatlite("plan s -t t.yaml --out p --message reviewed")
            self.heatlite(f"apply s --plan p {given}")
        self.assertEqual([("reviewed",), ("other",)], self.history("message"))

    def test_a_revision_that_does_not_exist_and_flags_that_contradict_it_are_refused(self):
        self.template({"disk": volume()})
        self.heatlite("plan s -t t.yaml --out p")
        self.heatlite("apply s -t t.yaml")
        for line, cause in {
            "history s --revision 2": "no revision 2: its latest is 1",
            "template s --revision 0 --out o": "no revision 0",
            "apply s --revision 1 -t t.yaml": "does not go with -t",
            "apply s --revision 0 --plan p": "does not go with --plan",
            "history other": "there is no stack",
        }.items():
            self.assertIn(cause, self.heatlite(line, 2).stderr)


class LayoutTest(CommandTest):
    def test_no_name_leads_out_of_the_folder_or_onto_another_file(self):
        names = [
            "../t.yaml",
            "../../x",
            "/etc/x",
            "file:///etc/x",
            "http://host/../../x",
            "",
            ".",
            "a\0",
        ]
        names += ["parameters.json", "a/../../../x", "//x"]
        laid_out = as_folder(Definition("../t.yaml", {name: name for name in names}, (), {"p": 1}))
        self.assertEqual(len(names) + 1, len(laid_out.files))
        for path in laid_out.files:
            self.assertIn(self.folder / "out", (self.folder / "out" / path).resolve().parents)

    def test_files_that_a_client_named_by_url_are_found_in_the_folder(self):
        version = "heat_template_version: 2021-04-16\n"
        inner, script, mapped = (f"file:///home/me/{n}" for n in ("lib/a.yaml", "b.sh", "m.yaml"))
        files = {
            "template": f'{version}resources: {{a: {{"type": "{inner}"}}}}\ndescription: {inner}\n',
            "environment": f"resource_registry:\n  My::Type: {mapped}\n",
            inner: f"{version}outputs:\n  o:\n    value: {{get_file: {script}}}\n",
            script: "echo\n",
            mapped: version,
        }
        laid_out = as_folder(Definition("template", files, ("environment",)))
        for name, text in laid_out.files.items():
            self.write(name, text)
        self.assertEqual(laid_out, gather("template", ["environment"], {}, Limits()))
        self.assertIn(f"description: {inner}", laid_out.files["template"])
