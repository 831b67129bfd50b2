"""The limits that each service sets for a project. They need an administrator.

A quota resource manages only the limits that it sets. Removing a limit, or deleting the resource,
puts back the earlier value. For a resource that was imported or taken over, that is the cloud's
default. Heat instead keeps a limit that is removed, and on a delete resets all of the project's
limits.

If several stacks of one store, or of one project in a service, set the same limit, the last to set
it decides, and the others show drift. The earlier value comes back when the last of them goes.

A project that is left with the default values follows the defaults again, except in Nova, where
that would erase its users' own quotas.

To raise a quota and use it in one apply, give what uses it a `depends_on`. The plan still warns,
since it compares servers and volumes with the present quotas.
"""
