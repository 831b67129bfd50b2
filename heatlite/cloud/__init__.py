"""Access to OpenStack: logging in, safe retries, reading and polling objects, and marking them.

Client libraries are imported on first use only.
"""
