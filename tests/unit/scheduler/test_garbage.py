"""When a service stops everything to collect its garbage."""

import mock
import testtools

from heatlite.scheduler import garbage


class CollectorTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.gc, self.sys, self.time = (
            self.enterContext(mock.patch.object(garbage, name)) for name in ("gc", "sys", "time")
        )
        self.gc.get_count.return_value = (0, 0, 1)
        self.sys.getallocatedblocks.return_value = 0
        self.time.monotonic.return_value = self.time.process_time.return_value = 0
        self.collector = garbage.Collector()

    def collects(self, blocks, busy):
        self.sys.getallocatedblocks.return_value = blocks
        self.time.monotonic.return_value += 1
        self.time.process_time.return_value += busy
        self.gc.collect.reset_mock()
        self.collector.collect_if_due()
        return self.gc.collect.called

    def test_a_large_heap_waits_for_an_idle_minute_and_a_small_one_does_not(self):
        self.assertTrue(self.collects(10**5, busy=1))
        self.assertFalse(self.collects(10**6, busy=1))
        collected = [self.collects(10**6, busy=0) for _ in range(200)]
        self.assertEqual([59], [second for second, did in enumerate(collected) if did])

    def test_a_huge_heap_is_collected_at_once_and_again_only_when_it_has_grown(self):
        self.assertTrue(self.collects(10**7, busy=1))
        self.assertFalse(self.collects(10**7, busy=1))
        self.assertTrue(self.collects(2 * 10**7, busy=1))
