import io
import os
from pathlib import Path

from oslo_config import cfg, generator

from tests.integration.cli.base import CommandTest, fake

SAMPLE = Path(__file__).parents[3] / "etc" / "heatlite.conf.sample"


class OptionsTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.template({"a": fake(), "b": fake()})

    def assert_limited(self, flags=""):
        self.assertIn("max_resources", self.heatlite(f"validate -t t.yaml {flags}", 2).stderr)

    def test_from_a_named_file(self):
        self.write("my.conf", "[limits]\nmax_resources = 1\n")
        self.heatlite("validate -t t.yaml")
        self.assert_limited("--config-file my.conf")

    def test_from_the_usual_place(self):
        self.write(".heatlite/heatlite.conf", "[limits]\nmax_resources = 1\n")
        self.assert_limited()

    def test_a_variable_beats_a_file(self):
        self.write("my.conf", "[limits]\nmax_resources = 9\n")
        os.environ["OS_LIMITS__MAX_RESOURCES"] = "1"
        self.assert_limited("--config-file my.conf")

    def test_a_bad_value_names_its_option(self):
        for value in ("soon", "-1", "", "nan", "inf", "$nothing", "$stack_timeout"):
            self.write("my.conf", f"[engine]\nstack_timeout = {value}\n")
            result = self.heatlite("apply s -t t.yaml --config-file my.conf", status=2)
            self.assertIn("[engine] stack_timeout", result.stderr)

    def test_the_simulator_behaves_as_the_clouds_that_it_is_told(self):
        self.template({"router": {"type": "OS::Neutron::Router"}})
        for clouds, said in (("federated, no-routers", "extension 'router'"), ("x", "choose from")):
            os.environ["OS_SIMULATOR__BEHAVE_AS"] = clouds
            self.assertIn(said, self.heatlite("apply s -t t.yaml --simulate", status=2).stderr)

    def test_a_bad_variable_names_its_option(self):
        os.environ["OS_LIMITS__MAX_RESOURCES"] = "many"
        self.assert_limited()

    def test_a_file_that_cannot_be_read_is_refused(self):
        self.write("broken.conf", "no section here\n")
        (self.folder / "binary.conf").write_bytes(b"\xff\xfe\x00")
        for name in ("missing.conf", "broken.conf", "binary.conf", "."):
            result = self.heatlite(f"list --config-file {name}", status=2)
            self.assertEqual(1, len(result.stderr.splitlines()), result.stderr)

    def test_the_state_folder(self):
        self.heatlite("list")
        os.environ["XDG_STATE_HOME"] = str(self.folder / "xdg")
        self.heatlite("list")
        os.environ["OS_DEFAULT__STATE_DIR"] = "option"
        self.heatlite("list")
        self.heatlite("list --state-dir flag")
        self.assertEqual(
            {".local/state/heatlite", "xdg/heatlite", "option", "flag"},
            {str(p.parent.relative_to(self.folder)) for p in self.folder.rglob("heatlite.db")},
        )

    def test_the_sample_is_current(self):
        options, sample = cfg.ConfigOpts(), io.StringIO()
        generator.register_cli_opts(options)
        options(["--namespace", "heatlite"])
        generator.generate(options, sample)
        command = (
            "oslo-config-generator --namespace heatlite --output-file etc/heatlite.conf.sample"
        )
        self.assertEqual(sample.getvalue(), SAMPLE.read_text(), f"run {command}")
