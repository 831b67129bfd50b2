"""Types that are a program on a server, built from a template of their own."""
