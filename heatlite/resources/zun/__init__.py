"""Containers that run without a server of your own. They need Zun's API 1.36."""
