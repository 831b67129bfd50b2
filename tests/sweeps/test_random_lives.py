"""Random sequences of templates, failures, crashes, rollbacks and deletes."""

import contextlib

import testtools
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from heatlite.engine import Action
from heatlite.engine.state.loading import load_tree
from heatlite.testing import Lab
from tests import seeding
from tests.unit.engine.base import attachment, server, stack, volume

KINDS = {"OS::Nova::Server": "servers", "OS::Cinder::Volume": "volumes"}


@st.composite
def layers(draw):
    """Resources whose changes are known before apply, or only after."""
    resources = {}
    for name in draw(st.sets(st.sampled_from(["s1", "s2"]))):
        resources[name] = server(
            flavor=draw(st.sampled_from(["m1.tiny", "m1.small"])),
            metadata=draw(st.sampled_from([{}, {"role": "web"}])),
            user_data=draw(st.sampled_from(["", "#!/bin/sh"])),
        )
    servers = sorted(resources)
    for name in sorted(draw(st.sets(st.sampled_from(["v1", "v2"])))):
        descriptions = [None, "data", *({"get_resource": one} for one in servers)]
        resources[name] = volume(
            description=draw(st.sampled_from(descriptions)),
            image=draw(st.sampled_from([None, "cirros"])),
        )
        if servers and draw(st.booleans()):
            attachment_name = f"{name}_{draw(st.sampled_from('ab'))}"
            resources[attachment_name] = attachment(draw(st.sampled_from(servers)), name)
    return resources


@st.composite
def targets(draw):
    resources = draw(layers())
    if draw(st.booleans()):
        resources["child"] = {"type": "child.yaml"}
    if draw(st.booleans()):
        member = volume(name=draw(st.sampled_from(["a%index%", "b%index%"])))
        properties = {"count": draw(st.integers(0, 2)), "resource_def": member}
        resources["group"] = {"type": "OS::Heat::ResourceGroup", "properties": properties}
    return {"template": stack(**resources), "files": {"child.yaml": stack(**draw(layers()))}}


def doomed(target, after):
    """The same, with a resource that fails once some of the others are done."""
    resources = target["template"]["resources"]
    names = sorted(resources)[:after]
    bad = {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": names}
    return {**target, "template": stack(**resources, bad=bad)}


class Lives(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._exit = contextlib.ExitStack()
        self._exit.enter_context(seeding.seeded(0))
        self.lab = self._exit.enter_context(Lab())
        self.last_good = None
        self.crashed = False

    def teardown(self):
        with self._exit:
            if self.exists():
                self.delete()

    def exists(self):
        return any(self.lab.engine.views.each_stack())

    def rows(self):
        if not self.exists():
            return {}
        tree = load_tree(self.lab.engine.services.store, "test")
        rows = [row for row in tree.all_rows() if row.started]
        return {row.id: (".".join(r.name for r in tree.lineage(row)), row) for row in rows}

    @rule(target_=targets())
    def apply(self, target_):
        before, plan = self.rows(), self.lab.plan(**target_)
        result = self.lab.apply(**target_)
        assert not result.failed, result.record.reason
        self.crashed, self.last_good = False, target_
        self.compare(plan, before, self.rows())
        assert self.lab.plan(**target_).changes == []
        assert self.lab.engine.drift("test") == []

    def compare(self, plan, before, after):
        def planned(*actions):
            return {change.path for change in plan.changes if change.action in actions}

        made = {path for key, (path, _) in after.items() if key not in before}
        gone = {path for key, (path, _) in before.items() if key not in after}
        kept = {key: row for key, (_, row) in after.items() if key in before}
        touched = {
            after[key][0]
            for key, row in kept.items()
            if row.type in KINDS and row.updated_at != before[key][1].updated_at
        }
        unfinished = {path for path, row in before.values() if not row.created}
        assert planned(Action.REPLACE) <= made & gone
        assert planned(Action.DELETE) <= gone
        assert planned(Action.CREATE) <= made | unfinished
        assert made <= planned(Action.CREATE, Action.REPLACE, Action.MAY_REPLACE)
        assert gone <= planned(Action.DELETE, Action.REPLACE, Action.MAY_REPLACE)
        assert touched <= planned(Action.CREATE, Action.UPDATE, Action.MAY_REPLACE)

    @rule(target_=targets(), after=st.integers(0, 6))
    def fail(self, target_, after):
        assert self.lab.apply(**doomed(target_, after)).record.status == "FAILED"

    @precondition(lambda self: not self.crashed)
    @rule(target_=targets(), after=st.integers(0, 6))
    def roll_back(self, target_, after):
        result = self.lab.apply(**doomed(target_, after), rollback=True)
        assert result.record.state == "ROLLBACK_COMPLETE", result.record.reason
        if self.last_good is None:
            assert self.lab.leaks() == {}
        else:
            assert self.lab.plan(**self.last_good).changes == []
            assert self.lab.engine.drift("test") == []

    @rule(target_=targets(), step=st.integers(0, 60))
    def crash(self, target_, step):
        self.crashed = self.lab.crash(step, lambda: self.lab.apply(**target_))
        if not self.crashed:
            self.last_good = target_

    @precondition(exists)
    @rule()
    def delete(self):
        result = self.lab.delete()
        assert not result.failed, result.record.reason
        assert self.lab.leaks() == {}
        self.crashed, self.last_good = False, None

    @invariant()
    def the_cloud_holds_what_the_store_says(self):
        """Exactly, once an operation has succeeded. Until then each object is known or marked."""
        held, rows = self.lab.leaks(), [row for _, row in self.rows().values()]
        settled = (
            not self.exists() or self.lab.engine.views.stack("test").record.status == "COMPLETE"
        )
        for type_name, kind in KINDS.items():
            own = [row for row in rows if row.type == type_name]
            stored = {row.physical_id for row in own}
            if settled:
                assert stored == set(held.get(kind, ()))
            else:
                unsure = sum(len(intent["open"]) for row in own for intent in row.intents.values())
                assert len(set(held.get(kind, ())) - stored) <= unsure


class LivesTest(testtools.TestCase):
    def test_the_cloud_the_store_and_the_plan_always_agree(self):
        seeded = settings(
            max_examples=40,
            stateful_step_count=8,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(Lives, settings=seeded)
