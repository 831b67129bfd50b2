"""The built-in types use only what the manual makes public, so any plugin can do as they do."""

import ast
import hashlib
import importlib
import re
from pathlib import Path

import testtools

PROJECT = Path(__file__).parents[3]
SOURCE = PROJECT / "heatlite"
REFERENCE = PROJECT / "docs" / "reference" / "python.rst"
#: What these variables and attributes hold, by the project's habit.
RECEIVERS = {"host": "Host", "cloud": "Cloud", "_cloud": "Cloud", "child": "Child"}
BUILT_IN = {
    name for kind in (dict, list, set, str, bytes, re.Match, hashlib.sha1()) for name in dir(kind)
}


def public_names():
    """By owner, from the reference's section "What is public"."""
    section = REFERENCE.read_text().partition("\nWhat is public\n")[2]
    entries = re.findall(r"^``(\S+)``\n((?:    .*\n|\n)+)", section, re.MULTILINE)
    return {
        owner: set(re.findall(r"\w+", " ".join(re.findall(r"``(\S+?)``", text))))
        for owner, text in entries
    }


def parsed(*packages):
    return {
        path: ast.parse(path.read_text())
        for one in packages
        for path in (SOURCE / one).rglob("*.py")
    }


def members(trees):
    """The names of the methods and attributes that the classes in those modules define."""
    found = set()
    for kind in (
        node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    ):
        for part in kind.body:
            if isinstance(part, ast.FunctionDef):
                found.add(part.name)
                stored = (
                    x for x in ast.walk(part) if isinstance(getattr(x, "ctx", None), ast.Store)
                )
                found |= {
                    x.attr
                    for x in stored
                    if isinstance(x, ast.Attribute) and getattr(x.value, "id", "") == "self"
                }
            else:
                found |= {
                    x.id
                    for x in ast.walk(part)
                    if isinstance(getattr(x, "ctx", None), ast.Store) and isinstance(x, ast.Name)
                }
    return found


def private_uses(trees, public):
    """The imports and attributes of heatlite's that those modules use, and that are not public."""
    everything = set().union(*public.values())
    others = members(parsed("plugin", "cloud").values()) - members(trees) - BUILT_IN
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("heatlite.plugin"):
            listed = public.get(node.module, ())
            yield from (f"{node.module}.{x.name}" for x in node.names if x.name not in listed)
        elif isinstance(node, ast.Attribute):
            owner = RECEIVERS.get(getattr(node.value, "attr", getattr(node.value, "id", "")))
            if owner and node.attr not in public.get(owner, ()):
                yield f"{owner}.{node.attr}"
            elif node.attr in others and node.attr not in everything:
                yield node.attr


def inherited_names(module):
    """What the classes of a module override or inherit, and the module names as `self.NAME`."""
    text = Path(module.__file__).read_text()
    for kind in vars(module).values():
        if isinstance(kind, type) and kind.__module__ == module.__name__:
            bases = (
                x for x in kind.__mro__ if re.match(r"heatlite\.(plugin|cloud)\.", x.__module__)
            )
            for base in bases:
                for name in {*vars(base), *vars(base).get("__annotations__", ())}:
                    if name in vars(kind) or re.search(rf"\bself\.{name}\b", text):
                        yield name


class PublicInterfaceTest(testtools.TestCase):
    def test_the_built_in_types_import_and_use_only_public_names(self):
        trees = list(parsed("resources").values())
        self.assertEqual([], sorted(set(private_uses(trees, public_names()))))

    def test_they_override_only_public_names(self):
        paths = (path.relative_to(PROJECT).with_suffix("") for path in parsed("resources"))
        modules = (importlib.import_module(".".join(path.parts)) for path in paths)
        used = {name for module in modules for name in inherited_names(module)}
        guide = REFERENCE.read_text()
        allowed = {*set().union(*public_names().values()), *re.findall(r"``(handle_\w+)\(", guide)}
        self.assertEqual([], sorted(x for x in used - allowed if not re.match("__|_abc|_is_", x)))

    def test_a_private_name_is_noticed(self):
        code = "from heatlite.plugin import host\nself.host.started('X')\nthings._watcher\n"
        found = sorted(private_uses([ast.parse(code)], public_names()))
        self.assertEqual(["Host.started", "_watcher", "heatlite.plugin.host"], found)
