import tests.green  # noqa: F401
