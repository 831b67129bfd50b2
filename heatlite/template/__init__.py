"""The template language and property schemas, as data. Imports no client, database or eventlet."""
