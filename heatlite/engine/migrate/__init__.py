"""Brings objects into a stack and out of one: abandon, adopt, import from Heat, and discover."""
