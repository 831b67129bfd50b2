"""Turns decisions into a plan's changes, without touching a row."""

from dataclasses import replace

from heatlite.engine.decision import Action, Decision, Wanted, decide
from heatlite.engine.node import Node
from heatlite.engine.plan import Change, difference, shown
from heatlite.engine.scope import Scope
from heatlite.plugin.resource import Impact
from heatlite.plugin.stack import StackResource
from heatlite.store.records import COMPLETE, Row
from heatlite.template.faults import InvalidValue
from heatlite.template.values import same

_REPLACING = (Action.REPLACE, Action.MAY_REPLACE)


class Planner:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        #: The nodes that would be made or changed, each with the row that it would change in place.
        self.building: list[tuple[Node, Row | None]] = []
        self.services: set[str] = set()
        #: The rows whose data would be erased, and the nodes that would be new, by path.
        self.erased: dict[str, Row] = {}
        self.new: dict[str, Node] = {}
        #: The plugin of every wanted resource, by path.
        self.reached: dict[str, str] = {}

    def plan(self, scope: Scope, name: str, wanted: Wanted) -> tuple[Node, Decision]:
        rows = scope.stored.get(name, [])
        decision = decide(rows, wanted, scope)
        old, action = decision.row, decision.action
        nested = issubclass(wanted.kind, StackResource)
        reused = old if action not in _REPLACING else None
        row = reused or Row(
            name=name, stack_id=scope.record.id, type=wanted.type, plugin=wanted.plugin
        )
        node = Node(scope, name, row, wanted)
        if reused is None and isinstance(wanted.existing_id, str):
            row.physical_id = wanted.existing_id
        node.will_be_new = not row.created and not isinstance(wanted.existing_id, str)
        node.will_change = action is not Action.KEEP or nested
        self.reached[node.path] = wanted.plugin
        if action is not Action.KEEP:
            self._need(wanted.kind.service)
            self.building.append((node, reused))
        if old is None:
            self.new[node.path] = node
        self._record(node, decision)
        for other in rows:
            if other is not old:
                self.remove(scope, name, other, "a copy that is no longer wanted")
        if old is not None and action in _REPLACING:
            self._remove_child(Node(scope, name, old))
        return node, decision

    def uncertain(self, node: Node) -> None:
        """A nested stack whose definition is not known yet: anything in it may go."""
        inner = Planner()
        inner._remove_child(node)
        if losses := [change for change in inner.changes if change.needs_consent]:
            impact = max(change.impact for change in losses)
            why = "what it holds is known only after apply"
            self.changes = [change for change in self.changes if change.path != node.path]
            self.changes.append(
                Change(node.path, node.row.type, Action.MAY_REPLACE, impact, (why,), True)
            )

    def leftovers(
        self, scope: Scope, wanted_names: frozenset[str] = frozenset(), kept: bool = False
    ) -> None:
        for name, rows in scope.stored.items():
            if name not in wanted_names:
                for row in rows:
                    self.remove(scope, name, row, kept=kept)

    def remove(self, scope: Scope, name: str, row: Row, why: str = "", kept: bool = False) -> None:
        if not row.started and not row.physical_id:
            return
        node = Node(scope, name, row)
        kept = kept or row.kept_in_cloud
        try:
            impact = Impact.NONE if kept else decide([row], None, scope).impact
            self._need(node.resource.service)
        except InvalidValue as missing_plugin:
            impact, why = Impact.ERASES, str(missing_plugin)
        if kept and row.physical_id and not node.has_child:
            why = f"{row.physical_id} stays in the cloud"
        elif row.deletion_policy == "Snapshot":
            why = "after a backup, which stays in the cloud"
        if impact is Impact.ERASES:
            self.erased[node.path] = row
        reasons = (why,) if why else ()
        self.changes.append(
            Change(node.path, row.type, Action.DELETE, impact, reasons, row.created)
        )
        self._remove_child(node, kept)

    def _remove_child(self, node: Node, kept: bool = False) -> None:
        if node.has_child:
            child = Scope(node.context, node.child.record, node)
            self.leftovers(child, kept=kept or node.row.kept_in_cloud)

    def _need(self, service: str | None) -> None:
        if service is not None:
            self.services.add(service)

    def _record(self, node: Node, decision: Decision) -> None:
        old, wanted, secrets = decision.row, node.wanted, node.context.secrets
        assert wanted is not None
        reasons = [decision.why] if decision.why else []
        if old is not None and decision.causes:
            before, after = node.scope.as_built(old).props.as_dict(), wanted.properties.as_dict()
            reasons += [
                f"{name}: put back to {shown(after.get(name), secrets)}"
                if same(before.get(name), after.get(name))
                else difference(name, before.get(name), after.get(name), secrets)
                for name in sorted(decision.causes)
            ]
        if old is not None and old.created and node.context.tree.arrivals.get(node.path) is old:
            origin = ".".join(row.name for row in node.context.tree.lineage(old))
            reasons.insert(0, f"moved from {origin}")
        elif old is not None and not old.current and old.status == COMPLETE and node.row is old:
            reasons.insert(0, "goes back to the original")
        if decision.action is Action.KEEP:
            if not reasons:
                return
            decision = replace(decision, action=Action.UPDATE)
        destroys = decision.action in _REPLACING or decision.impact is Impact.ERASES
        needs_consent = destroys and old is not None and old.created and not old.lost
        self.changes.append(
            Change(
                node.path,
                wanted.type,
                decision.action,
                decision.impact,
                tuple(reasons),
                needs_consent,
            )
        )
