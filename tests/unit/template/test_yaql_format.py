"""`format` in yaql, which the library has dropped and TripleO's templates use."""

from tests.integration.resources.heat_base import HeatTypeTest, template


def yaql(expression):
    return {"yaql": {"expression": expression, "data": {"name": "ceph", "size": 3}}}


class FormatTest(HeatTypeTest):
    def test_it_fills_fields_by_position_and_by_name(self):
        expected = {
            '"{0}.client.{1}".format($.data.name, $.data.size)': "ceph.client.3",
            'format("{}:{} {{}}", true, null)': "true:null {}",
            '"{who}".format(who => $.data.name)': "ceph",
            'datetime(2020, 1, 2).format("%Y")': "2020",
        }
        found = self.outputs({}, **{text: yaql(text) for text in expected})
        self.assertEqual(expected, found)

    def test_a_field_can_neither_reach_into_a_value_nor_pad_it(self):
        fields = ("{0.real}", "{0[0]}", "{0:99}", "{0!r}", "{1}")
        stack = self.apply(template({}, **{f: yaql(f'"{f}".format($.data.size)') for f in fields}))
        for field in fields:
            self.assertIn("format cannot fill the field", stack.output_errors[field])
