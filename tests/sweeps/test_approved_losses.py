"""In random lives of a stack, nothing is destroyed without approval, and nothing that is protected
or retained is destroyed at all.

`HEATLITE_SEEDS=100:500` runs those seeds in place of the usual ones.
"""

import contextlib
import itertools
import os
import random
from collections import Counter
from unittest import mock

import testtools

from heatlite.engine import Address, Request, Requester
from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import green
from heatlite.testing import Lab
from tests.seeding import seeded
from tests.sweeps.designs import GROUP, Design, Fickle
from tests.sweeps.witness import Command, Violation, Witness
from tests.unit.engine.meanwhile import meanwhile

GATE = "heatlite.engine.plan.gate.Gate"
SEEDS = range(20)
STEPS = 12
#: What the lives must reach between them, or the property would say little.
EVENTS = [
    *(f"delete {kind}" for kind in ("servers", "volumes", "networks", "subnets", "backups")),
    *("rebuild servers", "restore volumes", "vanish volumes", "detach link"),
    *(f"{kind} succeeded" for kind in ("apply", "restart", "signal", "snapshot", "restore")),
    *("delete_snapshot succeeded", "delete succeeded", "ROLLBACK_COMPLETE", "UPDATE_FAILED"),
    *(f"crash in {kind}" for kind in ("apply", "signal", "snapshot", "delete")),
    *(f"loss approved by {what}" for what in ("a plan", "a scale-in", "its own rollback")),
    *("loss approved by the stack's delete", "loss of an unfinished create"),
    *("declined", "cancelled", "duplicate refused", "late claim", "late replacement"),
    *("refused as protected", "protection of a dotted name", "retained object left in the cloud"),
    *("move", "move of something protected"),
]
#: The events that only the reason for a refusal or a failure tells.
_WORDS = {
    "declined": "declined",
    "cancelled": "cancelled",
    "duplicate refused": "only one of them",
    "refused as protected": "is protected",
}


class User(Requester):
    def __init__(self, life, agrees):
        self.life, self.agrees = life, agrees

    def confirm(self, plan):
        if not self.agrees:
            raise Refused("declined")
        self.life.log += [f"    agreed to {one.action.value} {one.path}" for one in plan.changes]
        self.life.witness.agreed(plan)

    def event(self, event):
        self.life.witness.heard(event)

    def running(self, interrupt):
        self.life.witness.command.began = True
        return super().running(interrupt)


class Life:
    """One stack, from its first apply to its delete."""

    def __init__(self, lab, seed):
        self.lab, self.rng, self.witness = lab, random.Random(seed), Witness(lab)
        self.seen, self.log = self.witness.seen, [f"seed {seed}"]
        self.design = Design.random(self.rng)
        #: What was last asked for, and the design and the copies of the one snapshot.
        self.asked, self.moves, self.snapshots = self.design, {}, {}
        #: Each design that was applied, with its files, the last first.
        self.designs = []

    def live(self):
        self.apply(self.design)
        weights = {self.update: 7, self.fail: 3, self.cancel: 2, self.again: 2, self.protect: 3}
        weights |= {self.signal: 3, self.restart: 1, self.snapshot: 3, self.delete: 0.5}
        for _ in range(STEPS):
            step = self.rng.choices([*weights], [*weights.values()])[0]
            (step if self.exists() else self.again)()
        if self.exists():
            self.set_protection(Address(), False)
            self.delete(is_final=True)

    def exists(self):
        return any(self.lab.engine.views.each_stack())

    def stored_design(self):
        """The design that the stack was last asked to be, as far as the store has heard."""
        with contextlib.suppress(HeatliteError):
            files = self.lab.engine.definition("test").files
            return next((one for one, texts in self.designs if texts == files), None)

    def run(self, command, action, may_crash=True, agrees=None):
        """Carry out one command, in which the engine may die, and have it judged."""
        rng, outcomes = self.rng, []
        user = User(self, agrees or rng.random() < 0.8)
        crash_at = rng.randrange(rng.choice([12, 50])) if may_crash and rng.random() < 0.3 else None
        self.log.append(f"{command} agrees={user.agrees} crash_at={crash_at}")
        self.witness.begin(command)
        try:
            if crash_at is None:
                outcomes.append(action(user))
            else:
                command.crashed = self.lab.crash(crash_at, lambda: outcomes.append(action(user)))
            reason = "crashed" if command.crashed else ""
        except HeatliteError as error:
            reason = str(error)
        for outcome in outcomes:
            command.succeeded = outcome is None or not outcome.stack.failed
            reason = outcome.stack.record.reason if outcome else ""
            self.seen[outcome.stack.record.state if outcome else "signal handled"] += 1
        command.accepted = command.began and (
            not command.crashed or self.stored_design() == command.design
        )
        self.log.append(f"    -> {reason}")
        self.seen["step"] += 1
        self.seen[f"crash in {command.kind}"] += command.crashed
        self.seen[f"{command.kind} succeeded"] += command.succeeded
        for event, words in _WORDS.items():
            self.seen[event] += words in reason
        if "did not say" in reason:
            self.seen["late replacement" if "be replaced" in reason else "late claim"] += 1
        self.witness.judge()
        return command

    def apply(self, design, moves=None, rollback=False, cancel=None):
        moves = moves or {}
        paths = {str(new): str(old) for new, old in moves.items()}
        request = self.lab.request(**design.inputs(), moves=paths, rollback=rollback)
        self.designs.insert(0, (design, request.definition.files))
        command = Command("apply", design, moves, rollback=rollback or bool(cancel and cancel[1]))
        command.fallback = self.last_good() if command.rollback else None

        def action(user):
            def interfere():
                green.pause(cancel[0])
                with contextlib.suppress(HeatliteError):
                    self.lab.engine.cancel("test", cancel[1], user)

            self.show(request)
            with meanwhile(interfere) if cancel else contextlib.nullcontext():
                return self.lab.engine.apply("test", request, user)

        self.log += [f"cancel after {cancel[0]} s, rollback={cancel[1]}"] if cancel else []
        self.asked, self.moves = design, moves
        if self.run(command, action, may_crash=not cancel).accepted and not command.rollback:
            self.design = design
        self.design = design if command.succeeded else self.design

    def show(self, request):
        """Planning twice takes time, so the plan is read only if there is something to detach."""
        if "attachments" in map(self.witness.kind.get, self.witness.alive):
            self.witness.shown(self.lab.engine.plan("test", request))

    def last_good(self):
        """Every design since the last success, any of which may have reached its clean-up."""
        designs = [design for design, _ in self.designs[1:]]
        reached = next((i for i, one in enumerate(designs) if one is self.witness.design), None)
        return [*designs[:reached], *filter(None, [self.witness.design])]

    def update(self):
        self.apply(*self.design.edited(self.rng), rollback=self.rng.random() < 0.2)

    def fail(self):
        design, moves = self.design.edited(self.rng)
        self.apply(design.failing(self.rng), moves, rollback=self.rng.random() < 0.6)

    def cancel(self):
        cancel = self.rng.choice([0.1, 0.6, 1.5, 3, 5]), self.rng.random() < 0.7
        self.apply(*self.design.edited(self.rng), cancel=cancel)

    def again(self):
        design, moves = self.rng.choice(
            [(self.asked, self.moves)] * 2 + [(self.witness.design or self.design, {})]
        )
        self.apply(design, moves, rollback=self.rng.random() < 0.3)

    def addresses(self):
        rows = self.lab.resources().items()
        return sorted(Address.parse(at) for at, row in rows if row.physical_id in self.witness.home)

    def protect(self):
        is_on = self.rng.random() < 0.65
        lifted = [at for at, on in self.witness.settings.items() if on and not is_on]
        dotted = [at for at in self.addresses() if "." in "".join(at)]
        choices = [Address(), *self.addresses(), *dotted * 4, *lifted * 4]
        self.set_protection(self.rng.choice(choices), is_on)

    def set_protection(self, address, is_on):
        self.log.append(f"protect {str(address)!r} {is_on}")
        self.seen["step"] += 1
        with contextlib.suppress(Refused):
            self.lab.engine.protect("test", str(address), is_on)
            self.witness.protect(address, is_on)
            self.seen["protection of a dotted name"] += is_on and "." in "".join(address)

    def signal(self):
        if not (self.witness.design and GROUP in self.witness.design.parts):
            return self.update()
        policy = self.rng.choice(["shrink", "shrink", "grow"])
        self.log.append(policy)
        self.witness.scale_ins += policy == "shrink"
        self.run(Command("signal"), lambda user: self.lab.engine.signal("test", policy, None, user))

    def restart(self):
        able = [at for at in self.addresses() if at not in [("db",), ("store",)]]
        if able and (design := self.stored_design()):
            path = str(self.rng.choice(able))
            self.log.append(f"restart {path}")

            def restart(user):
                self.show(Request(self.lab.engine.definition("test"), restart=path))
                return self.lab.engine.restart("test", path, user)

            self.run(Command("restart", design), restart)

    def snapshot(self):
        """Take one, go back to one, or delete one."""
        witness, known = self.witness, {one.name for one in self.lab.engine.views.snapshots("test")}
        if "kept" not in known:
            design, before = self.stored_design(), set(witness.alive)
            self.run(Command("snapshot"), lambda u: self.lab.engine.snapshot("test", "kept", u))
            self.snapshots = {"design": design, "copies": witness.alive.keys() - before}
        elif self.rng.random() < 0.75:
            design = self.snapshots["design"]
            request = self.lab.request(**design.inputs(), snapshot="kept")
            self.designs.insert(0, (design, request.definition.files))

            def restore(user):
                self.show(request)
                return self.lab.engine.restore("test", "kept", user)

            if self.run(Command("restore", design), restore).accepted:
                self.design = design
        else:

            def action(user):
                witness.forgotten |= self.snapshots["copies"] if user.agrees else set()
                return self.lab.engine.delete_snapshot("test", "kept", user)

            self.run(Command("delete_snapshot"), action)

    def delete(self, is_final=False):
        def action(user):
            return self.lab.engine.delete("test", user)

        self.run(Command("delete"), action, agrees=is_final)
        if is_final and self.exists():
            self.run(Command("delete"), action, may_crash=False, agrees=True)
            assert not self.exists(), "the stack cannot be deleted"


def live(seed):
    """Count the events of one life. A failure carries its whole story."""
    with seeded(seed), Lab({"Test::Fickle": Fickle}) as lab:
        lab.simulator.invent("image", "other")
        life = Life(lab, seed)
        try:
            life.live()
        except Exception as error:
            error.add_note("\n".join(life.log))
            raise
    return life.seen


class ApprovedLossesTest(testtools.TestCase):
    def test_every_loss_is_approved_and_spares_what_is_protected_or_retained(self):
        chosen = os.environ.get("HEATLITE_SEEDS")
        seeds = range(*map(int, chosen.split(":"))) if chosen else SEEDS
        seen = sum(map(live, seeds), Counter())
        self.assertEqual([], [event for event in EVENTS if not seen[event]], "never reached")

    def assert_breaks(self, rules, **replacements):
        """With these methods of the gate replaced, the same lives break each of these rules."""
        unbroken = set(rules)
        with mock.patch.multiple(GATE, **replacements):
            for seed in itertools.takewhile(lambda _: unbroken, SEEDS):
                try:
                    live(seed)
                except Violation as violation:
                    unbroken.discard(violation.rule)
        self.assertEqual(set(), unbroken)

    def test_it_fails_if_the_gate_admits_every_step(self):
        self.assert_breaks({"unapproved"}, admit=lambda *_: None)

    def test_it_fails_without_the_gate(self):
        self.assert_breaks(
            {"unapproved", "protected"},
            admit=lambda *_: None,
            refusal=lambda *_: None,
            unapproved=lambda *_: {},
        )
