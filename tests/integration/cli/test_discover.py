"""`heatlite discover`: its files and its report."""

from pathlib import Path

from tests.integration.cli.base import CommandTest, volume


class DiscoverTest(CommandTest):
    def test_what_is_taken_over_is_not_discovered_again(self):
        self.template({"disk": volume(name="web-disk")})
        self.heatlite("apply old -t t.yaml --simulate")
        self.heatlite("abandon old --yes --output-file old.json --simulate")
        self.heatlite("discover --out shop --simulate")
        self.heatlite("apply shop -t shop/template.yaml --moves shop/moves.yaml --simulate")
        last = self.heatlite("discover --match 'web*' --out web --simulate")
        self.assertIn("web_disk", self.resources("shop"))
        self.assertIn("volume web-disk: stack shop holds it", last.stdout)
        self.heatlite("plan shop -t shop/template.yaml --exit-code --simulate")
        self.heatlite("validate -t shop/template.yaml --strict")

    def test_only_the_user_can_read_the_template(self):
        self.heatlite("discover --out shop --simulate")
        self.assertEqual(0, Path("shop/template.yaml").stat().st_mode & 0o077)

    def test_metadata_is_in_a_file_of_its_own_and_in_no_report(self):
        self.template({"disk": volume(name="disk", metadata={"db": "sunshine"})})
        self.heatlite("apply old -t t.yaml --simulate")
        self.heatlite("abandon old --yes --output-file old.json --simulate")
        said = self.heatlite("discover --out shop --simulate -f json")
        self.assertNotIn("sunshine", said.stdout + Path("shop/template.yaml").read_text())
        inputs = "-t shop/template.yaml --moves shop/moves.yaml -e shop/values.yaml"
        self.assertIn(inputs, said.stderr)
        self.heatlite(f"apply shop {inputs} --simulate")
        self.heatlite("drift shop --exit-code --simulate")

    def test_json(self):
        found = self.heatlite("discover --out new/folder --simulate -f json").json
        self.assertIn("private", [one["path"] for one in found["resources"]])
        (group,) = found["left_out"]
        self.assertEqual(("default", "the cloud made it"), (group["name"], group["reason"]))

    def test_no_file_is_overwritten(self):
        self.write("out/moves.yaml", "mine")
        said = self.heatlite("discover --out out --simulate", 2).stderr
        self.assertIn("out/moves.yaml exists already", said)
        self.assertEqual(
            {"moves.yaml": "mine"}, {x.name: x.read_text() for x in Path("out").iterdir()}
        )

    def test_a_pattern_that_matches_nothing_writes_nothing(self):
        self.heatlite("discover --match wbe --out out --simulate", 2)
        self.assertFalse(Path("out").exists())

    def test_a_folder_that_cannot_be_made(self):
        self.write("out", "a file")
        self.assertIn("cannot write", self.heatlite("discover --out out --simulate", 1).stderr)
