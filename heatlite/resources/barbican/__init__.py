"""Secrets, orders for keys, and containers that group secrets.

Any change replaces the resource. Its reference is a URL, as Octavia's listeners take it. A property
that names a secret takes its URL, its id or its name. A resource without a `name` is given one, by
which it is found after a crash.
"""
