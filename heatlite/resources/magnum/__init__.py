"""Container clusters, such as Kubernetes, and the templates that they are built from."""
