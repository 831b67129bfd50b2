from tests.integration.cli.base import CommandTest, fake

ON_NETWORK = {"network": {"get_resource": "net"}}
NETWORK = {
    "net": {"type": "OS::Neutron::Net"},
    "subnet": {"type": "OS::Neutron::Subnet", "properties": ON_NETWORK | {"cidr": "10.0.0.0/24"}},
    "port": {"type": "OS::Neutron::Port", "properties": ON_NETWORK},
}


class GraphTest(CommandTest):
    def lines(self, flags=""):
        return [
            line.strip() for line in self.heatlite(f"graph -t t.yaml {flags}").stdout.split("\n")
        ]

    def test_implicit_dependencies_are_told_apart(self):
        self.template(NETWORK)
        port = self.heatlite("graph -t t.yaml -f json").json[2]
        self.assertEqual((["net"], ["subnet"]), (port["requires"], port["implicitly_requires"]))
        edges = ["r1 -> r2", "r1 -> r3", "r2 -> r3 [style=dashed]"]
        self.assertEqual(edges, [line for line in self.lines() if "->" in line])
        edges = ["r1 --> r2", "r1 --> r3", "r2 -.-> r3"]
        self.assertEqual(edges, [line for line in self.lines("--syntax mermaid") if "->" in line])

    def test_nested_stacks_open_as_deep_as_asked(self):
        self.template(NETWORK, "inner.yaml")
        self.template({"nested": {"type": "inner.yaml"}})
        [closed] = self.heatlite("graph -t t.yaml -f json").json
        [opened] = self.heatlite("graph -t t.yaml -f json --nested-depth 1").json
        self.assertEqual([], closed["resources"])
        self.assertEqual([f"nested.{n}" for n in NETWORK], [r["path"] for r in opened["resources"]])

    def test_a_resource_that_is_switched_off_is_left_out(self):
        resources = {"a": fake(), "b": fake() | {"condition": {"get_param": "both"}}}
        self.template(resources, parameters={"both": {"type": "boolean"}})
        for flags, count in (("", 2), ("-P both=false", 1)):
            self.assertEqual(count, len(self.heatlite(f"graph -t t.yaml -f json {flags}").json))

    def test_names_stay_text(self):
        self.template({'a"]\n<b>\\N&': fake()})
        self.assertIn(r'r1 [label="a\"]\\n<b>\\N&amp;\nOS::Heat::TestResource"]', self.lines())
        self.assertIn(
            'r1["a#34;#93;#92;n#60;b#62;#92;N#38;<br>OS::Heat::TestResource"]',
            self.lines("--syntax mermaid"),
        )

    def test_a_faulty_template_has_no_graph(self):
        self.template({"a": fake() | {"depends_on": "a"}})
        result = self.heatlite("graph -t t.yaml", status=2)
        self.assertRegex(result.stdout + result.stderr, r"\At.yaml:3: circular dependency")
