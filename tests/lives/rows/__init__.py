"""Each module holds `LIVES`: its rows of the table, by name."""
