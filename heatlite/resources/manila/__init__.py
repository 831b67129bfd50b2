"""Shared file systems, and the networks, directories and types that they use."""
