"""An output past a limit of yaql names the limit."""

import json

from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template

TOO_MANY = {"yaql": {"expression": "range(10001).toList()"}}


class OutputLimitTest(HeatTypeTest):
    def test_an_output_past_a_limit_is_refused(self):
        self.assertIn("max_yaql_items", self.refusal(template({}, a=TOO_MANY)))
        too_large = {"yaql": {"expression": "'a' * 2000000"}}
        self.assertIn("max_yaql_memory", self.refusal(template({}, a=too_large)))

    def test_an_output_that_passes_the_limit_once_built_carries_the_error(self):
        child = template(
            {"r": resource("RandomString", length=11)},
            a={
                "yaql": {
                    "expression": "range(len($.data) * 1000).toList()",
                    "data": attr("r", "value"),
                }
            },
        )
        text = json.dumps({"heat_template_version": "wallaby", **child})
        resources = child["resources"] | {"s": resource("Stack", template=text)}
        document = template(resources, a=child["outputs"]["a"]["value"], b=attr("s", "outputs"))
        errors = self.apply(document).output_errors
        self.assertIn("max_yaql_items", errors["a"])
        self.assertIn("max_yaql_items", errors["b"])
