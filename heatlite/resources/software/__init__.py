"""Software configurations, and the deployments by which an agent on a server applies them."""
