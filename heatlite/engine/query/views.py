"""Reads stacks, resources and events from the store, for display. It needs no cloud, plugin or lock."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from heatlite.engine.state.loading import find_root, find_root_or_deleted, load_tree
from heatlite.engine.state.partial_tree import PartialTree
from heatlite.engine.state.tree import Tree
from heatlite.scheduler import wall_time
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import FAILED, IN_PROGRESS, Event, Row, Stack
from heatlite.template.secrets import MASK, Secrets, masked

if TYPE_CHECKING:
    from heatlite.store.store import Store

_ABANDONED = "was interrupted; run the same command again to continue"


@dataclass(frozen=True)
class StackView:
    """A stack's stored record, with masked views of its values. `outputs` holds secrets in clear."""

    record: Stack
    secrets: Secrets

    @property
    def failed(self) -> bool:
        return self.record.status == FAILED or self.record.action == "ROLLBACK"

    @property
    def parameters(self) -> dict[str, Any]:
        hidden = self.record.hidden_parameters
        return {
            name: MASK if name in hidden else self.secrets.mask(value)
            for name, value in self.record.parameters.items()
        }

    @property
    def outputs(self) -> dict[str, Any]:
        return {name: output["value"] for name, output in self.record.outputs.items()}

    @property
    def masked_outputs(self) -> dict[str, Any]:
        """The outputs with secrets masked.

        An output that an earlier release stored has no record of where its secrets are, and is
        searched for their text.
        """
        return {
            name: masked({name: one["value"]}, one["marks"])[name]
            if "marks" in one
            else self.secrets.mask(one["value"])
            for name, one in self.record.outputs.items()
        }

    @property
    def output_errors(self) -> dict[str, str]:
        return {name: one["error"] for name, one in self.record.outputs.items() if one["error"]}


class Views:
    """Reads stacks from the store.

    Work that a dead process left in progress is shown as failed, unless the service is going to
    finish it.
    """

    def __init__(self, store: "Store") -> None:
        self._store = store

    def each_stack(self) -> Iterator[StackView]:
        """Yield the project's root stacks, with only a few in memory at a time."""
        return map(self._view, self._store.search.roots(self._store.project))

    def stack(self, name: str) -> StackView:
        return self._view(find_root(self._store, name))

    def resources(self, name: str) -> dict[str, Row]:
        """One row for each name, by path, nested ones included."""
        return {str(address): row for address, row in yielding(self.tree(name).visible())}

    def tree(self, name: str, in_part: bool = False) -> Tree:
        """With `in_part`, the tree of a stack at rest loads only what it is asked for."""
        store, is_owned = self._store, self._store.lock(name).is_held_elsewhere()
        if in_part and not is_owned:
            root = find_root(store, name)
            if not store.search.is_any_in_progress(root.id):
                return PartialTree(store, root)
        tree = load_tree(store, name)
        for row in () if is_owned or tree.root.operation.is_due else tree.all_rows():
            if row.status == IN_PROGRESS:
                row.status, row.reason = FAILED, f"{row.action} was interrupted"
        return tree

    def events(self, name: str, after: int | None = None) -> list[Event]:
        return self._store.events(find_root(self._store, name).id, after)

    def history(self, name: str) -> tuple[list[Event], float | None]:
        """The events of the stack, or of the last deleted one with its name, and the time if an
        operation may still be running."""
        store = self._store
        root = find_root_or_deleted(store, name)
        is_owned = root.operation.is_due or store.lock(name).is_held_elsewhere()
        return store.events(root.id), wall_time() if is_owned else None

    def snapshots(self, name: str) -> list[Stack]:
        return load_tree(self._store, name).snapshots

    def _view(self, root: Stack) -> StackView:
        if root.status == IN_PROGRESS and not self._store.lock(root.name).is_held_elsewhere():
            # Read the stack again, since its operation may have ended just before the lock was checked.
            root = next(iter(self._store.roots(root.name)), root)
            if root.status == IN_PROGRESS and not root.operation.is_due:
                root.status, root.reason = FAILED, f"Stack {root.action} {_ABANDONED}"
        return StackView(root, Secrets(root.secrets))
