"""Inputs past the default limits: the option that refuses each, and its files. t.yaml is the root."""

HOT = "heat_template_version: 2021-04-16\n"


def _value(text):
    return (
        f"{HOT}resources:\n  v:\n    type: OS::Heat::Value\n    properties:\n      value: {text}\n"
    )


def _group(count, member):
    return (
        f"{{type: OS::Heat::ResourceGroup, properties: {{count: {count}, resource_def: {member}}}}}"
    )


def _holding(*definitions):
    return HOT + "resources:\n" + "".join(f"  r{n}: {one}\n" for n, one in enumerate(definitions))


def _aliases(first, levels, shape):
    lines = [f"&a0 {first}", *(f"&a{n + 1} {shape.replace('@', f'*a{n}')}" for n in range(levels))]
    return _value("".join(f"\n        - {line}" for line in lines))


def _chained(levels, first, step):
    """Values, each of which is `step` with the one before it in place of @."""
    values = [first, *(step.replace("@", f"{{get_attr: [r{n}, value]}}") for n in range(levels))]
    return _holding(*(f"{{type: OS::Heat::Value, properties: {{value: {v}}}}}" for v in values))


def _named(type_name, end):
    """A resource whose property `p` is the stack's own with that ending."""
    return f"{{type: {type_name}, properties: {{p: {{list_join: ['-', [{{get_param: p}}, '{end}']]}}}}}}"


_TAKES_P = "parameters: {p: {type: string, default: x}}"
_NOTHING = "{type: OS::Heat::None}"
_HUNDRED = list(range(100))

EXCESSES = {
    "a large file": ("max_template_size", {"t.yaml": HOT + "#" * 5 * 2**20}),
    "a large get_file": (
        "max_template_size",
        {"t.yaml": _value("{get_file: f}"), "f": "x" * 2**23},
    ),
    "deep YAML": ("max_nesting", {"t.yaml": _value("[" * 10**6)}),
    "deep block YAML": ("max_nesting", {"t.yaml": _value("\n        " + "- " * 10**6)}),
    "deep JSON": ("max_nesting", {"t.yaml": '{"a":' * 10**5 + "1" + "}" * 10**5}),
    "depth through aliases": ("max_nesting", {"t.yaml": _aliases("x", 1000, "[@]")}),
    "a billion laughs": ("max_alias_size", {"t.yaml": _aliases("x", 30, "[@, @, @, @]")}),
    "a billion merges": ("max_alias_size", {"t.yaml": _aliases("{a: 1}", 30, "{<<: [@, @]}")}),
    "a long text, often": ("max_alias_size", {"t.yaml": _aliases("x" * 2**20, 3, "[@, @, @, @]")}),
    "a template that includes itself": (
        "max_nested_stack_depth",
        {"t.yaml": _holding("{type: t.yaml}")},
    ),
    "templates that include each other widely": (
        "max_resources",
        {"t.yaml": _holding(*["{type: u.yaml}"] * 50), "u.yaml": _holding("{type: ./t.yaml}")},
    ),
    "a file full of resources": ("max_resources", {"t.yaml": _holding(*[_NOTHING] * 100_000)}),
    "an endless expression": (
        "max_expression_seconds",
        {"t.yaml": _value("{yaql: {expression: '" + "1+" * 10**6 + "1'}}")},
    ),
    "a group of a billion": ("max_resources", {"t.yaml": _holding(_group(10**9, _NOTHING))}),
    "groups of 1000 x 1000 x 1000": (
        "max_resources",
        {"t.yaml": _holding(_group(1000, _group(1000, _group(1000, _NOTHING))))},
    ),
    "groups of templates of groups": (
        "max_resources",
        {
            "t.yaml": _holding(_group(1000, "{type: u.yaml}")),
            "u.yaml": _holding(_group(1000, "{type: v.yaml}")),
            "v.yaml": _holding(_NOTHING),
        },
    ),
    "templates of ten templates, nine deep": (
        "max_resources",
        {f"t{n or ''}.yaml": _holding(*[f"{{type: t{n + 1}.yaml}}"] * 10) for n in range(9)}
        | {"t9.yaml": _holding(_NOTHING)},
    ),
    "groups of 1000 x 1000 that all differ": (
        "max_resources",
        {
            "t.yaml": _holding(_group(1000, "{type: u.yaml, properties: {p: '%index%', n: 1000}}")),
            "u.yaml": _holding(_group("{get_param: n}", _named("OS::Heat::None", "%index%")))
            + "parameters: {p: {type: string}, n: {type: number}}",
        },
    ),
    "a wide group of small templates": (
        "max_resources",
        {
            "t.yaml": _holding(_group(31_000, "{type: u.yaml, properties: {p: '%index%'}}")),
            "u.yaml": _holding(_NOTHING) + _TAKES_P,
        },
    ),
    "templates of three templates that all differ": (
        "max_resources",
        {
            f"t{n or ''}.yaml": _holding(*(_named(f"t{n + 1}.yaml", end) for end in "abc"))
            + _TAKES_P
            for n in range(9)
        }
        | {"t9.yaml": _holding(_NOTHING, _NOTHING) + _TAKES_P},
    ),
    "a long text in every member": (
        "max_total_value_size",
        {
            "t.yaml": _holding(_group(20_000, _named("OS::Heat::None", "%index%" + "x" * 2**20)))
            + _TAKES_P
        },
    ),
    "many texts, each within the limit": (
        "max_total_value_size",
        {
            "t.yaml": _chained(
                90,
                "x" * 2**20,
                "{str_replace: {template: %s, params: {a: {get_attr: [r0, value]}}}}" % ("a" * 50),
            )
        },
    ),
    "a repeat of a hundred million": (
        "max_repeat_items",
        {
            "t.yaml": _value(
                f"{{repeat: {{template: x, for_each: {dict.fromkeys('abcd', _HUNDRED)}}}}}"
            )
        },
    ),
    "many repeats, each within the limit": (
        "max_repeat_items",
        {
            "t.yaml": _chained(
                200,
                "x",
                f"{{repeat: {{template: x, for_each: {dict.fromkeys('ab', _HUNDRED)}}}}}",
            )
        },
    ),
    "a million tiny values": ("max_file_values", {"t.yaml": _value("[" + "a," * 10**6 + "]")}),
    "a million empty maps": ("max_file_values", {"t.yaml": _value("[" + "{}," * 10**6 + "]")}),
    "a text that doubles": (
        "max_value_size",
        {"t.yaml": _chained(50, "text", "{list_join: ['', [@, @]]}")},
    ),
    "a text that doubles beside a secret": (
        "max_value_size",
        {
            "t.yaml": _chained(50, "text", "{list_join: ['', [@, @]]}")
            + "parameters: {p: {type: string, hidden: true, default: sesame}}"
        },
    ),
    "a list that doubles": ("max_value_size", {"t.yaml": _chained(50, "text", "[@, @]")}),
    "a value that grows deeper": (
        "max_nesting",
        {"t.yaml": _chained(50, "text", "[" * 50 + "@" + "]" * 50)},
    ),
    "endless yaql": (
        "max_yaql_items",
        {"t.yaml": _value("{yaql: {expression: 'range(1000000000).toList()', data: {}}}")},
    ),
}
