"""Keeps the stored secrets out of a plan whose inputs come from someone who may not see them.

To mask such a plan afterwards is not enough. Its template could compute with a secret, and a right
guess would stand out as a value that is masked, or that does not change. So the plan never gets one.
"""

from collections.abc import Callable, Iterable
from typing import Any

from heatlite.engine.state.tree import Tree
from heatlite.store.records import Row, Stack
from heatlite.template.marks import UNNAMED, assembled, packed
from heatlite.template.secrets import MASK, Marks, Secrets, masked
from heatlite.template.values import Unknown


class Concealment:
    """Replaces the stored secrets with masks or unknown values, before a plan can read them.

    `mask` hides the given secrets in a value, and also whatever has the form of a credential.
    """

    def __init__(self, secrets: Secrets, mask: Callable[[Any, Secrets], Any]) -> None:
        self._secrets, self._mask = secrets, mask
        #: Whether anything has been kept from the plan.
        self.has_effect = False
        self._properties: dict[Row, list[str]] = {}

    def conceal(self, tree: Tree) -> None:
        """Take the secrets out of a tree, which must never be committed after that."""
        self._secrets.inherit(tree.secrets)
        tree.secrets.clear()
        for row in tree.all_rows():
            shown = self._masked_map(row.properties, row.marks)
            names = [name for name in shown if shown[name] != row.properties[name]]
            self._properties[row] = names
            row.properties = _typed_like(row.properties, shown)
            row.marks = packed(row.properties, assembled((name, None, UNNAMED) for name in names))
            row.metadata, row.claims = self.masked(row.metadata), self.masked(row.claims)
        for stack in tree.stacks():
            stack.parameters = {
                name: value
                for name, value in stack.parameters.items()
                if name not in stack.hidden_parameters and self.masked(value) == value
            }
            for name, output in stack.outputs.items():
                output |= {"value": self._masked_output(stack, name), "marks": {}}

    def masked(self, stored: Any) -> Any:
        """Mask the secrets in a value from the store or the cloud.

        Never use this on the plan's own inputs, or a right guess would stand out.
        """
        shown = self._mask(stored, self._secrets)
        self.has_effect |= shown != stored
        return shown

    def unless_secret(self, value: Any, is_stored: bool) -> Any:
        """Return the value, or `Unknown` if it holds a secret.

        A value that is not stored may be a guess, so it counts as secret only if it has the form of
        a credential.
        """
        is_secret = self._mask(value, self._secrets if is_stored else Secrets()) != value
        return self.withheld() if is_secret else value

    def withheld(self) -> Unknown:
        """Return an `Unknown` in place of a secret, and note that the plan lacks something."""
        self.has_effect = True
        return Unknown()

    def unknown_properties(self, rows: Iterable[Row]) -> dict[str, Unknown]:
        """Return `Unknown` for each property that holds a secret in one of the rows.

        The plan then does not reveal whether those properties change.
        """
        return {name: Unknown() for row in rows for name in self._properties.get(row, ())}

    def outputs(self, stack: Stack) -> dict[str, Any]:
        """The values of another stack's outputs, of which the secret ones are unknown."""
        return {
            name: one["value"] if self._masked_output(stack, name) == one["value"] else Unknown()
            for name, one in stack.outputs.items()
        }

    def _masked_output(self, stack: Stack, name: str) -> Any:
        output = stack.outputs[name]
        return self._masked_map({name: output["value"]}, output.get("marks"))[name]

    def _masked_map(self, values: dict[str, Any], marks: Marks | None) -> dict[str, Any]:
        shown = masked(values, marks or {})
        self.has_effect |= shown != values
        return {name: self.masked(shown.get(name, MASK)) for name in values}


def _typed_like(value: Any, shown: Any) -> Any:
    """Return the masked value `shown` with the types of the original `value`.

    A plugin may compute with its properties, so a masked number must stay a number.
    """
    if isinstance(value, dict) and isinstance(shown, dict):
        return {key: _typed_like(value.get(key, item), item) for key, item in shown.items()}
    if isinstance(value, list) and isinstance(shown, list):
        return [*map(_typed_like, value, shown)]
    if isinstance(shown, str) and not isinstance(value, str):
        return 1 if type(value) in (int, float) else type(value)()
    return shown
