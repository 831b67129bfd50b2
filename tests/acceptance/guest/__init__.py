"""Boots real guests from what heatlite sends to Nova. `tox -e guest` runs the scenarios."""
