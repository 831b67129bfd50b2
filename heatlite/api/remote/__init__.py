"""Serves the engine's `Stacks` to tenants, for `--remote`."""
