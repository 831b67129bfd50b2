"""A dot in a resource's name means nothing."""

from tests.unit.engine.base import Asker, ref, stack, thing, volume
from tests.unit.engine.parts import CloudTest, bad, moves, of, scaling

FILES = {"db.yaml": stack(data=volume())}
TWINS = stack(**{"db": of("db.yaml"), "db.data": volume(2)})
NESTED, TOP = "db.data", '"db.data"'


class DottedNameTest(CloudTest):
    def test_unprotecting_a_name_leaves_a_longer_one_protected(self):
        self.apply(stack(**{"db": volume(), "db.backup": volume()}))
        self.lab.engine.protect("test")
        self.lab.engine.protect("test", "db", False)
        self.assertIn("protected", self.refused(stack(db=volume())))
        self.apply(stack(**{"db.backup": volume()}))

    def test_protecting_a_name_leaves_a_longer_one_free(self):
        self.apply(TWINS, files=FILES)
        self.lab.engine.protect("test", "db")
        self.apply(stack(db=of("db.yaml")), files=FILES)

    def test_a_dotted_name_is_protected_and_freed_without_quotes(self):
        self.apply(stack(**{"db.backup": volume()}))
        self.lab.engine.protect("test", "db.backup")
        self.refused(stack())
        self.lab.engine.protect("test", "db.backup", False)
        self.apply(stack())

    def test_each_backup_is_restored_to_its_own_volume(self):
        self.apply(TWINS, files=FILES)
        self.succeed(self.lab.engine.snapshot("test", "one"))
        self.succeed(self.lab.engine.restore("test", "one"))
        restores = [c for c in self.changing_calls() if c.path.endswith("/restore")]
        self.assertEqual(
            {key: one["volume_id"] for key, one in self.held("backups").items()},
            {c.path.split("/")[-2]: c.body["restore"]["volume_id"] for c in restores},
        )
        self.assertEqual(2, len(restores))

    def test_a_move_between_the_two_spellings_keeps_the_volume(self):
        self.apply(stack(**{"db.data": volume()}))
        data, nobody = self.ids()[TOP], Asker(agree=False)
        nested = stack(db=of("db.yaml"))
        self.apply(nested, files=FILES, moves=moves(f"{NESTED}: '{TOP}'"), observer=nobody)
        self.assertEqual(data, self.ids()[NESTED])
        self.apply(stack(**{"db.data": volume()}), moves=moves(f"'{TOP}': {NESTED}"))
        self.assertEqual({"volumes": [data]}, self.lab.leaks())

    def test_a_move_needs_no_quotes_where_only_one_reading_fits(self):
        self.apply(stack(**{"a.b": volume()}))
        before = self.lab.leaks()
        self.lab.engine.protect("test", "a.b")
        self.apply(after := stack(**{"c.d": volume()}), moves=moves("c.d: a.b"))
        self.apply(after, moves=moves("c.d: a.b"))
        self.assertEqual(before, self.lab.leaks())
        self.assertIn("protected", self.refused(stack()))

    def test_a_rollback_moves_a_dotted_name_back(self):
        self.apply(stack(**{"a.b": volume()}))
        before = self.ids()
        self.lab.apply(stack(c=volume(), bad=bad("c")), moves=moves("c: a.b"), rollback=True)
        self.assertEqual(before, self.ids())

    def test_a_restart_and_a_mark_reach_only_the_one_named(self):
        self.apply(TWINS, files=FILES)
        first = self.ids()
        self.succeed(self.lab.engine.restart("test", TOP))
        second = self.ids()
        self.lab.engine.mark_unhealthy("test", NESTED, "it smokes")
        self.apply(TWINS, files=FILES)
        for before, after, path in ((first, second, TOP), (second, self.ids(), NESTED)):
            self.assertEqual([path], [one for one in before if before[one] != after[one]])

    def test_a_signal_reaches_a_dotted_policy_of_a_dotted_group(self):
        parts = scaling(volume())
        parts["up"]["properties"]["auto_scaling_group_id"] = ref("g.x")
        self.apply(stack(**{"g.x": parts["g"], "g.up": parts["up"]}))
        self.lab.signal("g.up")
        self.lab.signal('"g.up"')
        self.assertEqual({"volumes": 3}, self.census())

    def test_a_hook_on_a_dotted_name_is_cleared(self):
        environment = {"resource_registry": {"resources": {"a.b": {"hooks": "pre-create"}}}}
        _, cleared = self.meanwhile(
            lambda: self.apply(stack(**{"a.b": thing()}), environment=environment),
            (5, lambda: self.lab.engine.clear_hook("test", "a.b")),
        )
        self.assertEqual((["pre-create"], 1), (cleared, len(self.things)))

    def test_both_survive_an_abandon_and_an_adopt(self):
        self.apply(TWINS, files=FILES)
        before, saved = self.ids(), []
        self.lab.engine.abandon("test", saved.append)
        self.succeed(self.lab.engine.adopt("test", saved[0]))
        self.assertEqual(*([ids[NESTED], ids[TOP]] for ids in (before, self.ids())))

    def test_sweep_neither_takes_the_object_of_the_other_after_a_crash(self):
        for step in self.crashes(
            lambda: None, lambda: self.lab.apply(TWINS, files=FILES), stride=2
        ):
            self.apply(TWINS, files=FILES)
            sizes = {key: one["size"] for key, one in self.held("volumes").items()}
            self.assertEqual({self.ids()[NESTED]: 1, self.ids()[TOP]: 2}, sizes, step)
