"""Checks that refuse a request because of the stack's state, such as suspended or being deleted."""

import re

from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused, first_few
from heatlite.store.records import Stack

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


class Busy(HeatliteError):
    """Another command holds the stack's lock."""

    def __init__(self, name: str, holder: str | None = None) -> None:
        who = f"another command ({holder})" if holder else "another command"
        super().__init__(f"{who} is working on stack {name!r}: wait, or cancel it")


def check_name(name: str) -> None:
    if not _STACK_NAME.fullmatch(name):
        raise Refused(
            f"{name!r} cannot name a stack: start with a letter, and use at most 255 letters, "
            "digits, '_', '.' and '-'"
        )


def check_readable(root: Stack) -> None:
    """Refuse a stack whose records were encrypted under another key."""
    if root.unopened is not None:
        raise HeatliteError(
            f"stack {root.name!r} was stored under another key file: restore that, or delete the stack"
        )


def check_usable(root: Stack, even_if_deleting: bool = False) -> None:
    """Refuse a stack that cannot be decrypted, or whose delete has begun.

    With `even_if_deleting`, an unfinished delete is allowed, but an unfinished abandon is not.
    """
    check_readable(root)
    if root.action == "DELETE" and (not even_if_deleting or root.operation.kind == "abandon"):
        command = _command(root, "delete")
        raise Refused(f"stack {root.name!r} is being deleted: finish that with {command}")


def check_not_suspended(root: Stack) -> None:
    if root.suspended:
        raise Refused(f"stack {root.name!r} is suspended: run {_command(root, 'resume')} first")


def check_fully_applied(root: Stack) -> None:
    """Refuse a stack on which `--target` has left changes unapplied."""
    if root.partly_applied and not root.is_settled:
        raise Refused(f"stack {root.name!r} is partly applied: apply all of it first")


def check_settled(root: Stack) -> None:
    """Refuse a stack whose resources do not match its template, as after a failed update."""
    check_fully_applied(root)
    if root.moved_out:
        gone = first_few(sorted(root.moved_out))
        raise Refused(
            f"{gone} has moved out of stack {root.name!r}: apply a template without it first"
        )
    if not root.is_settled:
        raise Refused(f"the last change of stack {root.name!r} is unfinished: apply it again first")


def check_restorable(tree: Tree) -> None:
    """Refuse to snapshot a stack that its template does not describe, since a restore would delete
    the rest."""
    check_settled(tree.root)
    if edited := sorted(one.name for one in tree.stacks() if one.direct_target is not None):
        cause = f"a snapshot cannot hold the direct update of {first_few(edited)}"
        raise Refused(f"{cause}: put the change in stack {tree.root.name!r} and update that first")


def check_action(tree: Tree, action: str) -> None:
    """Refuse a suspend, resume or check that the stack's state does not allow."""
    asleep = (row.action == "SUSPEND" or row.state == "RESUME_FAILED" for row in tree.all_rows())
    if action == "resume" and not (tree.root.suspended or any(asleep)):
        raise Refused(f"stack {tree.root.name!r} is not suspended")
    if action == "suspend":
        check_settled(tree.root)
    if action == "check":
        check_not_suspended(tree.root)


def _command(root: Stack, verb: str) -> str:
    """The command to suggest."""
    if root.project:
        return f"`openstack stack {verb}` or `heatlite {verb} --remote`"
    return f"`heatlite {verb}`"
