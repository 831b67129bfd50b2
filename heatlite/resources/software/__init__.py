"""Software deployments: configurations that an agent on a server applies, and reports on."""
