"""Builds the templates from which the reference takes each type's example."""

import testtools
import yaml

from heatlite.plugin.registry import Registry
from heatlite.testing import Lab
from tests import manual

EXAMPLES = manual.PROJECT / "examples" / "types"


@manual.for_each(sorted(EXAMPLES.glob("*.yaml")))
class TypeExampleTest(testtools.TestCase):
    def follow(self, template):
        with Lab(invent=True) as lab:
            stack = lab.apply(template)
            self.assertEqual("CREATE_COMPLETE", stack.record.state, stack.record.reason)
            stack = lab.delete()
            self.assertEqual("DELETE_COMPLETE", stack.record.state, stack.record.reason)
            self.assertEqual({}, lab.leaks())

    def test_every_built_in_type_has_an_example_and_a_page(self):
        registry = Registry()
        shown = {
            (template.stem.partition("-")[0], registry.plugin(resource["type"]))
            for template in EXAMPLES.glob("*.yaml")
            for resource in yaml.safe_load(template.read_text())["resources"].values()
        }
        for name in registry.types.names():
            kind = registry.plugin(name)
            if kind.__module__.startswith("heatlite.resources."):
                package = kind.__module__.split(".")[2]
                self.assertTrue((package, kind) in shown, f"{package}.yaml lacks {name}")
                page = manual.DOCS / "reference" / "types" / f"{package}.rst"
                self.assertIn(f".. heatlite-types:: {package}\n", page.read_text())
