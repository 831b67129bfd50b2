"""Containers for objects, in Swift or in Ceph RGW.

Only a new `name` replaces a container, and the objects do not move. An update removes the headers
that the template no longer sets, and keeps those that others set. `drift` reports the access and
metadata that others added, at one request for each container, and `apply --repair` asks before it
removes them.

A container that holds objects fails to delete, and the error gives their number. Empty it, and
delete again.

heatlite marks its containers with a header that begins with `X-Container-Meta-Heatlite-`, which
attributes leave out. A container that has lost the header, as when somebody made it again under the
same name, counts as gone and is neither changed nor deleted. A retained container loses the header.
One that was adopted or imported without a header is known by its name alone.
"""
