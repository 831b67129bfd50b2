import io
import os
import re

import mock
import testtools
from rich.cells import cell_len
from rich.console import Console

from heatlite.cli.display import live
from heatlite.cli.display.live import picture
from heatlite.cli.display.progress import Progress
from heatlite.store.records import Event
from tests.integration.cli.base import CommandTest, fake
from tests.unit.scheduler.test_sharing import spin

COLOUR = re.compile(r"\x1b\[(\d+;)*3\d")


class PictureTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.progress = Progress("s")

    def record(self, path, state, time=1, reason="", name=None):
        action, status = state.split("_", 1)
        name = name or path.rpartition(".")[2]
        self.progress.record(Event(time, "id", path, name, "T", None, action, status, reason))

    def group(self, path, size):
        self.record(path, "CREATE_IN_PROGRESS")
        for index in range(size):
            self.record(f"{path}.{index}", "INIT_COMPLETE")

    def draw(self, width=100, height=24, file=None):
        console = Console(width=width, height=height, file=file or io.StringIO())
        return picture(self.progress, console).plain.split("\n")

    def test_a_small_stack_is_a_tree_with_states_and_times(self):
        self.group("g", 2)
        self.record("g.0", "CREATE_IN_PROGRESS", time=1)
        self.record("g.0", "CREATE_COMPLETE", time=3.5)
        lines = self.draw()
        self.assertRegex(lines[1], "└ g +CREATE_IN_PROGRESS")
        self.assertRegex(lines[2], r"  ├ 0 +CREATE_COMPLETE +2\.5s")
        self.assertRegex(lines[3], "  └ 1 +waiting")

    def test_a_large_group_is_a_bar_with_its_failures(self):
        self.group("g", 20_000)
        for index in range(10_000):
            self.record(f"g.{index}", "CREATE_IN_PROGRESS")
        for index in range(100, 5_100):
            self.record(f"g.{index}", "CREATE_COMPLETE")
        self.record("g.9999", "CREATE_FAILED", reason="no valid host")
        lines = self.draw()
        self.assertEqual(5, len(lines))
        self.assertIn("████░░░░░░░░░░░░ 5000/20000, 1 failed", lines[1])
        self.assertRegex(lines[2], "9999 +CREATE_FAILED.*no valid host")

    def test_fits_any_screen(self):
        for outer in range(6):
            self.group(f"{'長' * 30}{outer}", 6)
            self.group(f"{'長' * 30}{outer}.0", 30)
        for width, height in ((80, 24), (20, 5), (1, 1), (200, 70)):
            lines = self.draw(width, height)
            self.assertLessEqual(len(lines), max(height - 1, 1))
            self.assertLessEqual(max(map(cell_len, lines)), width)

    def test_a_dot_in_a_name_is_no_level(self):
        self.record('"a.b"', "CREATE_IN_PROGRESS", name="a.b")
        self.record('"a.b".c', "CREATE_IN_PROGRESS")
        self.assertEqual(["s", "a.b", "c"], [line.item.name for line in self.progress.lines(9)])

    def test_a_pause_is_shown_even_in_a_large_group(self):
        self.group("g", 50)
        self.record("g.49", "INIT_COMPLETE", reason="paused until Hook pre-create is cleared")
        self.assertIn("paused until Hook", self.draw()[2])

    def test_a_terminal_without_unicode_gets_ascii(self):
        self.group("g", 50)
        self.assertTrue(
            "".join(self.draw(40, file=io.TextIOWrapper(io.BytesIO(), "ascii"))).isascii()
        )


class DisplayTest(CommandTest):
    def apply(self):
        self.template({"a": fake(wait_secs=2)})
        return self.heatlite("apply s -t t.yaml", terminal=True).stderr

    def test_redraws_while_nothing_happens_and_gives_the_cursor_back(self):
        drawn = self.apply()
        self.assertRegex(drawn, r"CREATE_IN_PROGRESS.* 1\.\ds")
        self.assertRegex(drawn, COLOUR)
        self.assertLess(drawn.rindex("\x1b[?25l"), drawn.rindex("\x1b[?25h"))

    def test_redraws_during_a_walk_that_never_waits(self):
        member = {"type": "OS::Heat::Value", "properties": {"value": 1}}
        properties = {"count": 1500, "resource_def": member}
        self.template({"many": {"type": "OS::Heat::ResourceGroup", "properties": properties}})
        record = Progress.record

        def slowly(progress, event):
            self.clock.advance(0.01)
            record(progress, event)

        with mock.patch.object(Progress, "record", slowly):
            drawn = self.heatlite("apply s -t t.yaml", terminal=True).stderr
        self.assertGreater(len(set(re.findall(r"(\d+)/1501", drawn))), 2)

    def test_a_costly_picture_is_drawn_less_often(self):
        def costly(*arguments):
            spin(0.03)
            return picture(*arguments)

        with mock.patch.object(live, "picture", side_effect=costly) as drawing:
            self.apply()
        self.assertIn(drawing.call_count, (3, 4, 5))

    def test_continuing_counts_what_has_yet_to_start(self):
        self.template({"a": fake(fail=True), "b": fake() | {"depends_on": "a"}})
        self.heatlite("apply s -t t.yaml", status=1)
        self.assertIn("0/2", self.heatlite("apply s -t t.yaml", status=1, terminal=True).stderr)

    def test_no_color(self):
        os.environ["NO_COLOR"] = "1"
        self.assertNotRegex(self.apply(), COLOUR)

    def test_a_dumb_terminal_gets_plain_lines(self):
        os.environ["TERM"] = "dumb"
        said = self.apply()
        self.assertIn("[a] CREATE_COMPLETE", said)
        self.assertNotIn("\x1b", said)
