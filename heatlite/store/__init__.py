"""All SQL and migrations. Only `records` may be imported where start-up time matters."""
