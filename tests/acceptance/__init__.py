"""Checks that need a real cloud, another project's client or a long time. Each is run by hand or by
a tox environment of its own, and exits with 1 if it fails."""
