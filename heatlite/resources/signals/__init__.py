"""Wait conditions, their handles, and access keys for guests.

The manual's page "Signals and software" shows how guests signal, with and without the service.
"""
