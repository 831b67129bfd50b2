"""Stores and loads a stack's definition: its template, files and parameter values.

A stack keeps two: the `target`, which was last asked for, and `last_good`, which was last applied
in full. The store keeps each file once, under its digest.
"""

from typing import TYPE_CHECKING, Any

from heatlite.engine.state.tree import Tree
from heatlite.store.records import Stack
from heatlite.template.definition import Definition

if TYPE_CHECKING:
    from heatlite.store.store import Store

#: The name under which the store keeps the files of the target, of the last good target and of the
#: snapshots.
_DEFINITIONS = "definitions"
#: The name under which it keeps what the rollback of a partly applied stack returns to.
CHECKPOINT = "checkpoint"
#: The lists in a definition that are stored only if they are not empty.
_OPTIONAL = ("fetched", "global_environments")


def stored_form(store: "Store", definition: Definition) -> dict[str, Any]:
    """A definition as a stack's record holds it, with each file's digest in place of its text."""
    return {
        "template": definition.template,
        "files": {name: store.blobs.digest(text) for name, text in definition.files.items()},
        "environments": list(definition.environments),
        "parameters": dict(definition.parameters),
        **{key: list(getattr(definition, key)) for key in _OPTIONAL if getattr(definition, key)},
    }


def load_definition(store: "Store", form: dict[str, Any]) -> Definition:
    """Turn the stored form of a definition back into one, with the texts of its files."""
    texts = store.blobs.get(form["files"].values())
    files = {name: texts[digest] for name, digest in form["files"].items()}
    optional: dict[str, Any] = {key: tuple(form.get(key, ())) for key in _OPTIONAL}
    layers = tuple(form["environments"])
    return Definition(form["template"], files, layers, form["parameters"], **optional)


def latest_definition(store: "Store", holder: Stack) -> Definition | None:
    """The definition that a root or a snapshot was last given, if it still has one."""
    form = holder.target or holder.last_good
    return load_definition(store, form) if form else None


def set_target(store: "Store", tree: Tree, definition: Definition) -> None:
    """Make the definition the stack's target, which is what the next operation builds."""
    tree.root.target = stored_form(store, definition)
    tree.changes.blobs |= {store.blobs.digest(text): text for text in definition.files.values()}
    release_files(tree)


def release_files(tree: Tree) -> None:
    """Let the store drop the files that none of the stack's stored definitions names any more, and a
    checkpoint that is no longer needed."""
    forms = [tree.root.target, tree.root.last_good, *(s.target for s in tree.snapshots)]
    digests = {one for form in forms if form for one in form["files"].values()}
    tree.changes.holds[_DEFINITIONS] = digests
    if not tree.root.operation.checkpoint:
        tree.changes.holds[CHECKPOINT] = set()
