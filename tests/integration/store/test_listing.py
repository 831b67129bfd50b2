"""MariaDB reads about as many rows as a page of stacks has, wherever in the list that page is."""

import itertools

from heatlite.store.listing import StackQuery
from tests import crowding
from tests.integration.store.base import OnMariaDB


class PagingTest(OnMariaDB):
    def rows_read(self):
        counters = "Variable_name LIKE 'Handler_read_%' OR Variable_name = 'Handler_icp_attempts'"
        return sum(int(n) for _, n in self.server.sql(f"SHOW GLOBAL STATUS WHERE {counters}"))

    def test_a_page_in_any_order_is_found_through_an_index(self):
        store = self.open()
        root = self.new_root(store.within("own"))
        with crowding.transaction(self.folder, self.settings.database_url) as connection:
            crowding.multiply(connection, root.id, range(3000), "own")
        self.sql("ANALYZE TABLE listings")
        orders = ([], ["name"], ["status"], ["changed_at"])
        # Asking for the counters reads rows too.
        overhead, costly = -(self.rows_read() - self.rows_read()), {}
        for project, keys, descending in itertools.product(("own", None), orders, (False, True)):
            query = StackQuery(project, hidden_tags={"hidden"})
            whole = store.listings.page(query, keys, descending)
            for start in (0, len(whole) // 2):
                after = store.search.by_id(whole[start - 1]) if start else None
                before = self.rows_read()
                page = store.listings.page(query, keys, descending, after, limit=10)
                if (rows := self.rows_read() - before) > 200 + overhead:
                    costly[project, *keys, descending, start] = rows
                self.assertEqual(whole[start : start + 10], page)
        self.assertEqual({}, costly)
