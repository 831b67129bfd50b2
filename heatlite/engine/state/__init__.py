"""A stack's stored state: its records in memory, resource addresses, protection, and its lock."""
