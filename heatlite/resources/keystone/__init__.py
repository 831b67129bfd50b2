"""Domains, projects, users, groups, roles and the catalog.

Under Keystone's usual policy they all need an administrator. Where a name exists in several
domains, write `name{domain}`. An object with no `description` carries heatlite's marker there until
it is retained.

A name that is taken fails the create. A new `domain` or `parent` replaces the object, since
Keystone cannot move one. If the replacement has the same name, the old object gets a generated name
until it is deleted, and a rollback renames it back. A retained object is never renamed, so its
replacement needs another name.

An update or a delete revokes only the roles and group memberships that the resource granted. A role
that several resources list stays until the last of them goes. That holds across the stacks of one
store, or of one project in a service. When a resource is retained, no resource of its root stack
revokes its roles.

A role or a membership of a stack's user or group is drift if no resource lists it. So is a tag that
someone added to a project. Only `apply --repair` removes them, and it asks first. A role assignment
has drift only if one of its own roles is missing.
"""
