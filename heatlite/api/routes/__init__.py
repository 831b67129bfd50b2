"""The routes. Each module here adds its own to the table when it is imported."""
