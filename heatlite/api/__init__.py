"""The HTTP service that speaks Heat's API."""
