"""The database of stacks, resources and events, in SQLite or MariaDB: all SQL and migrations.

Only `records` may be imported where start-up time matters.
"""
