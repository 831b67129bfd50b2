"""Workflows, and the ways to run them."""
