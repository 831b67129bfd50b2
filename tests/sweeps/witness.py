"""Judges what happens in the simulated cloud by what the user has agreed to, protected or retained.

It never asks the gate, and reads no approval, protection or policy from the store. From the engine
it takes only the plans that the user was shown, and which object was built for which path.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from heatlite.engine import Action, Address, Detail
from tests.sweeps.designs import GROUP, moved

_KINDS = {
    "OS::Nova::Server": "servers",
    "OS::Cinder::Volume": "volumes",
    "OS::Neutron::Net": "networks",
    "OS::Neutron::Subnet": "subnets",
    "OS::Neutron::Port": "ports",
    "db.yaml": "stacks",
    "store.yaml": "stacks",
}
_LINK = "OS::Cinder::VolumeAttachment"
_COPIES = ("backups", "images")
_REMOVING = (Action.DELETE, Action.REPLACE, Action.MAY_REPLACE)


class Violation(AssertionError):
    """The property does not hold. `rule` is "unapproved", "protected", "retained" or "leaked"."""

    def __init__(self, rule, what):
        super().__init__(f"{rule}: {what}")
        self.rule = rule


@dataclass
class Grant:
    """One line of a plan. It covers `count` of the objects that were at its path at the time."""

    ids: set
    removes: bool
    #: How many calls the cloud had had when the user agreed.
    since: int
    count: int = 1
    used: set = field(default_factory=set)

    def spend(self, one, removes, index):
        fits = one in self.ids and self.removes >= removes and self.since <= index
        if fits and (not removes or len(self.used | {one}) <= self.count):
            self.used |= {one} if removes else set()
            return True
        return False


@dataclass
class Command:
    """What the user asked for. The witness judges once it is over, or the engine has died."""

    kind: str
    design: object = None
    moves: dict = field(default_factory=dict)
    #: The designs that a rollback might return to, if one was asked for.
    fallback: list | None = None
    rollback: bool = False
    began: bool = False
    accepted: bool = False
    crashed: bool = False
    succeeded: bool = False


class Witness:
    def __init__(self, lab):
        self.lab, self.calls, self.seen = lab, lab.simulator.calls, Counter()
        #: By id: the cloud's objects after the last command, their addresses, and their kinds.
        self.alive, self.home, self.kind = {}, {}, {}
        #: The objects whose create is known to have completed. A link is (server, volume).
        self.completed, self.open_links = set(), set()
        self.protected, self.settings = set(), {}
        #: What must stay, what may, and what has left the stack and is nobody's to touch.
        self.retained, self.may_stay, self.left = set(), set(), set()
        #: The consent to the unfinished work towards `target`, and what that work has made.
        self.target, self.grants, self.own, self.spares = None, [], set(), set()
        self.deleting, self.scale_ins, self.is_tidy = False, 0, True
        #: The objects that the stack lists, and the copies in snapshots that are to be deleted.
        self.visible, self.forgotten = set(), set()
        #: The design that was last reached, and the command that made each link.
        self.design, self._attached = None, {}
        #: What is in members that the group drops, to which its new template does not apply.
        self._dismissed = set()
        #: For an object whose path is not known yet, the designs that may have made it.
        self._unnamed = {}
        self._judged, self._events, self._resumable = 0, set(), False

    # What the user does

    def protect(self, address, is_on):
        self.settings = {at: on for at, on in self.settings.items() if not at.is_within(address)}
        self.settings[address] = is_on
        within = {one for one, at in self.home.items() if at.is_within(address)}
        self.protected = self.protected | within if is_on else self.protected - within

    def begin(self, command):
        self.command, self._earlier = command, (self.target, self.grants, self.own, self.spares)
        self._completed_before = set(self.completed)
        if command.design is not None:
            is_same = command.design.inputs() == self.target
            self.target = command.design.inputs()
            self.grants, self.spares = (self.grants[:], self.spares) if is_same else ([], set())
            self.own = self.own if is_same and command.rollback and self._resumable else set()
        elif command.kind != "signal":
            self.grants, self.own = [], set()

    def shown(self, plan):
        """An attachment that changes in place needs no consent, but the plan must warn of it."""
        for change in plan.changes:
            if (
                change.type == _LINK
                and change.action is Action.UPDATE
                and change.impact.name != "NONE"
            ):
                self._grant_link(change)

    def _grant_link(self, change):
        link = change.before["instance_uuid"], change.before["volume_id"]
        self.grants.append(Grant({link}, True, len(self.calls)))

    def agreed(self, plan):
        """Turn the paths of a plan into the objects that are at them now."""
        self._learn()
        self.deleting |= self.command.kind == "delete"
        moves, since = {}, len(self.calls)
        for change in plan.changes:
            for reason in (one for one in change.reasons if one.startswith("moved from ")):
                moves[Address.parse(change.path)] = Address.parse(reason[len("moved from ") :])

        def grant(path, removes=True, count=1):
            address = Address.parse(path)
            ids = {one for one, at in self.home.items() if address in (at, moved(at, moves))}
            self.grants.append(Grant(ids, removes, since, count))

        for change in plan.changes:
            kind, removes = _KINDS.get(change.type), change.action in _REMOVING
            warned = ("ERASES",) if kind in ("servers", "volumes") else ("ERASES", "INTERRUPTS")
            if change.type == _LINK and removes and change.before:
                self._grant_link(change)
            elif change.type == "member.yaml" and change.action is Action.DELETE:
                member = Address.parse(change.path)
                self._dismissed |= {one for one, at in self.home.items() if at.is_within(member)}
            elif change.impact.name in warned and change.detail is not Detail.RETAIN:
                is_given_up = any(one.endswith("by being deleted") for one in change.reasons)
                grant(change.path, removes or is_given_up)
            for reason in change.reasons:
                if inner := re.fullmatch(r"may delete (.+) \(.+\)", reason):
                    grant(inner[1])
                elif reason.startswith("first gives up ") and change.type == "OS::Nova::Server":
                    address, volumes = (
                        Address.parse(change.path),
                        re.findall(r"volume:([\w-]+)", reason),
                    )
                    links = {
                        (s, v) for s, at in self.home.items() if at == address for v in volumes
                    }
                    self.grants.append(Grant(links, False, since))
                elif along := re.fullmatch(r"the cloud deletes (.+) with it", reason):
                    self.grants += [Grant({one}, True, since) for one in along[1].split(", ")]
        for warning in plan.warnings:
            if undone := re.fullmatch(r"a rollback would also undo .* or delete (.+)", warning):
                for path in undone[1].split(", "):
                    grant(path, count=len(self.home))

    # What came of it

    def judge(self):
        command, before = self.command, self.alive
        self.lab.clock.advance(30)
        inventory = self.lab.simulator.inventory()
        self.alive = {one: doc for found in inventory.values() for one, doc in found.items()}
        self.kind |= {one: kind for kind, found in inventory.items() for one in found}
        visible_before, homes_before = self.visible, dict(self.home)
        open_links = set(self.open_links)
        harms = list(self._harms(before))
        self._learn()
        born = ({*self.alive, *self.home} - {*before, *homes_before}) | {
            one for one, *_ in harms if isinstance(one, str) and one not in before
        }
        # A create that is continued belongs to the operation that completes it.
        self.own = self.own | born | (self.completed - self._completed_before)
        if command.design is not None and command.design.parts.get(GROUP, {}).get("rolling"):
            self.spares = self.spares | {one for one in born if self._in_group(one)}
        self._follow_policies(homes_before, (visible_before | born) - self._dismissed, born)
        signalled = self._scale_in_grant()
        for one, verb, index in harms:
            self.seen[f"{verb} {self.kind.get(one, 'link')}"] += 1
            if verb == "detach":
                self._judge_detach(one, index, open_links, signalled)
            else:
                self._judge_loss(one, verb, index, one in born, signalled)
        self._conclude()

    def _harms(self, before):
        """Each destructive call that the cloud accepted, then each object that went without one."""
        calls, self._judged = list(enumerate(self.calls))[self._judged :], len(self.calls)
        deleted = set()
        for index, call in calls:
            parts, body = call.path.strip("/").split("/"), call.body or {}
            if call.method == "GET" or call.status >= 400:
                continue
            if "os-volume_attachments" in parts and call.method == "POST":
                link = parts[1], body["volumeAttachment"]["volumeId"]
                self.open_links.add(link)
                self._attached[link] = self.command
            elif "os-volume_attachments" in parts and call.method == "DELETE":
                yield (parts[1], parts[3]), "detach", index
            elif call.method == "DELETE" and len(parts) == 2:
                self.kind.setdefault(parts[1], parts[0])
                deleted.add(parts[1])
                yield parts[1], "delete", index
            elif "rebuild" in body:
                yield parts[1], "rebuild", index
            elif "restore" in body:
                yield body["restore"]["volume_id"], "restore", index
            else:
                is_label = parts[2:3] in (["metadata"], ["tags"])
                assert call.method != "DELETE" or is_label, f"nothing here judges {call}"
        for one in before.keys() - self.alive.keys() - deleted:
            # Nova's own records of a server's ports and volumes go with it.
            if self.kind[one] != "attachments" and not before[one].get("device_id"):
                yield one, "vanish", len(self.calls)

    def _judge_loss(self, one, verb, index, is_new, signalled):
        command, removes = self.command, verb in ("delete", "vanish")
        what = f"{verb} of {self.home.get(one, 'an unfinished one')} ({self.kind[one]} {one})"
        if self.kind[one] in _COPIES:
            if not (is_new or self.deleting or one in self.forgotten):
                raise Violation("unapproved", what)
            return
        if one in self.left or (removes and self._must_stay(one)):
            raise Violation("retained", what)
        if one not in self.completed:
            self.seen["loss of an unfinished create"] += 1
            return
        is_undone = one in self.own and command.rollback
        if one in self.protected and not (is_undone or one in self.spares):
            raise Violation("protected", what)
        if self.deleting and removes:
            reason = "the stack's delete"
        elif any(grant.spend(one, removes, index) for grant in self.grants):
            reason = "a plan"
        elif signalled.spend(one, removes, index):
            reason = "a scale-in"
        elif is_undone:
            reason = "its own rollback"
        elif one in self.spares:
            reason = "being a spare"
        elif one in self.own:
            reason = "being new"
        else:
            raise Violation("unapproved", what)
        self.seen[f"loss approved by {reason}"] += 1

    def _judge_detach(self, link, index, open_links, signalled):
        """It may part what is to be removed or erased, or undo an attachment that is not settled."""
        is_own = link in open_links or link in self.own or self._attached.get(link) is self.command
        if (
            self.deleting
            or is_own
            or any(one in self.own or one not in self.completed for one in link)
        ):
            return
        grants = [*self.grants, signalled]
        if not any(grant.spend(one, False, index) for grant in grants for one in (link, *link)):
            raise Violation(
                "unapproved", f"detach of {self.home[link[1]]} from {self.home[link[0]]}"
            )

    def _scale_in_grant(self):
        """A server and a volume for each signal, and whatever an interruption has left."""
        ids = {one for one in self.home if self._in_group(one)} if self.scale_ins else set()
        return Grant(ids, True, 0, 2 * self.scale_ins if self.is_tidy else len(ids))

    def _in_group(self, one):
        return one in self.home and self.home[one].is_within(GROUP)

    def heard(self, event):
        """The id of an unfinished create may come to light only as its stack is deleted."""
        one = event.physical_id
        if event.action == "DELETE" and one in self.alive and one not in self.home:
            self._note(one, event.type, event.path, False)

    def _learn(self):
        """Note which object stands at which path."""
        self.visible = set()
        if not any(self.lab.engine.views.each_stack()):
            return
        for event in self.lab.events():
            if event.id not in self._events and event.physical_id:
                self._events.add(event.id)
                is_done = (event.action, event.status) == ("CREATE", "COMPLETE")
                self._note(event.physical_id, event.type, event.path, is_done)
        for path, row in self.lab.resources().items():
            if row.physical_id:
                self._note(row.physical_id, row.type, path, row.created)
                self.visible |= {row.physical_id} if row.type in _KINDS else set()
            if row.type == _LINK and row.state in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
                self.open_links.discard((row.properties["instance_uuid"], row.physical_id))

    def _note(self, one, type_name, path, is_done):
        if type_name not in _KINDS or self.kind.get(one) in _COPIES:
            return
        address, earlier = Address.parse(path), self.home.get(one)
        self.kind.setdefault(one, _KINDS[type_name])
        self.completed |= {one} if is_done else set()
        self.home[one] = address
        if earlier is None and self._covers(address):
            self.protected.add(one)
        elif earlier not in (None, address):
            self.seen["move"] += 1
            self.seen["move of something protected"] += one in self.protected

    def _covers(self, address):
        above = (Address(address[:length]) for length in range(len(address), -1, -1))
        return next((self.settings[at] for at in above if at in self.settings), False)

    def _follow_policies(self, homes_before, current, born):
        """`Retain` counts once its update is accepted. A template without it may lift it."""
        command = self.command
        if command.design is None or not command.began:
            designs = [self.design] if command.kind == "signal" and self.design else []
            current = born
        else:
            designs = [command.design, *(command.fallback or ())]
            for new, old in command.moves.items():
                self.settings[new] = self._covers(old) and self._covers(new)
        self._unnamed |= dict.fromkeys(born - self.home.keys(), designs)
        for one in self.home.keys() - self.left:
            start = homes_before.get(one, self.home[one])
            places = {start, moved(start, command.moves), self.home[one]}
            policies = {design.policy(at) for design in designs for at in places}
            around = {design.policy(Address(at[:1])) for design in designs for at in places}
            made_by = self._unnamed.pop(one, ())
            policies_then = {d.policy(at) for d in made_by for at in (start, Address(start[:1]))}
            if "Retain" in policies | around | policies_then:
                self.may_stay.add(one)
            if "Delete" in policies and (command.design is not None or one in born):
                self.retained.discard(one)
            elif designs and one in current & self.completed and (command.accepted or one in born):
                is_retained = designs[0].policy(moved(start, command.moves)) == "Retain"
                self.retained |= {one} if is_retained else set()

    def _must_stay(self, one):
        """By its own policy, or by that of a nested stack that leaves with it inside."""
        if one in self.retained or one not in self.completed:
            return one in self.retained
        command, outer = self.command, Address(self.home[one][:1])
        is_leaving = command.kind == "delete" or (
            command.design is not None
            and not command.rollback
            and command.design.policy(moved(outer, command.moves)) is None
            and moved(self.home[one], command.moves) == self.home[one]
        )
        stacks = [s for s, at in self.home.items() if at == outer and self.kind[s] == "stacks"]
        return is_leaving and bool(stacks) and self.retained.issuperset(stacks)

    def _conclude(self):
        command = self.command
        if not command.began and command.kind != "signal":
            self.target, self.grants, self.own, self.spares = self._earlier
        elif command.crashed and not command.accepted and command.design is not None:
            # It may have died before its first commit, which leaves the earlier consent in force.
            self.target, self.grants, self.own, self.spares = self._earlier
        elif command.kind != "signal":
            self._resumable = command.crashed and command.rollback
            self.own = self.own | {k for k, by in self._attached.items() if by is command}
        if command.design is not None and command.accepted:
            self.deleting = False
        if command.crashed or (command.began and not command.succeeded):
            self.is_tidy = False
        if command.succeeded:
            self.scale_ins = 0
        if command.succeeded and (command.design is not None or command.kind == "delete"):
            self.design, self.is_tidy = command.design, True
            self.grants, self.own, self.spares = [], set(), set()
            self._dismissed = set()
            self._check_leaks()
        paths = {*map(Address.parse, self.lab.resources())} if self.visible else set()
        self.settings = {
            at: on for at, on in self.settings.items() if at in paths or not (at and on)
        }
        self.home = {
            one: at
            for one, at in self.home.items()
            if one in self.visible or (one in self.alive and one not in self.left)
        }

    def _check_leaks(self):
        """All that the stack no longer lists is retained, or something retained needs it."""
        copies = set() if self.command.kind == "delete" else set(_COPIES)
        extra = {
            one: doc
            for one, doc in self.alive.items()
            if one not in self.visible and self.kind[one] not in {"attachments", *copies}
            if doc.get("device_id") not in self.alive
        }
        excused = self.may_stay & extra.keys() | self.left
        for _ in range(3):
            for one, doc in extra.items():
                attached = doc.get("volumes_attached", ())
                if one in excused:
                    excused |= {doc.get("network_id"), *(volume["id"] for volume in attached)}
                    excused |= {ip["subnet_id"] for ip in doc.get("fixed_ips", ())}
                elif any(v["delete_on_termination"] and v["id"] in excused for v in attached):
                    excused.add(one)
        for one in extra.keys() - excused:
            raise Violation("leaked", f"{self.home.get(one)} ({self.kind[one]} {one})")
        self.seen["retained object left in the cloud"] += len(extra.keys() - self.left)
        self.left |= extra.keys()
