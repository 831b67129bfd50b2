"""The built-in resource types, a folder for each service. They use only the plugin interface."""
