"""The limits that each service sets for a project. They need an administrator.

A quota resource manages only the limits that it sets. Removing a limit, or deleting the resource,
puts back the earlier value. For a resource that was imported or taken over, that is the cloud's
default. Heat instead keeps a limit that is removed, and on a delete resets all of the project's
limits. Set a limit in one stack only: a second stack would take the first one's value for the
earlier one.

A project that is left with the default values follows the defaults again, except in Nova, where
that would erase its users' own quotas.

To raise a quota and use it in one apply, give what uses it a `depends_on`. The plan still warns,
since it compares servers and volumes with the present quotas.
"""
