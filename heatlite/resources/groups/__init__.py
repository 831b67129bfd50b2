"""Groups of similar resources, and the policies that resize them.

A group is a nested stack. The manual's page "Groups and scaling" shows how to use one.

Members that a group no longer wants are deleted last, so a rollback keeps them. A rolling update
differs: what a batch replaces is deleted before the pause, so a rollback builds those members again.

An update rolls if it changes any working member, even through a nested file. Failed members go
first, together with those that `--repair` has to rebuild or start. New members follow, and then the
others from the lowest number. An update whose pauses alone exceed the stack's timeout fails before
it touches a member. One that is continued after a crash waits out the rest of a pause.

To keep `min_in_service` members working, those that are due to be removed stay for longer. If that
is not enough, spare members are built, and deleted at the end. Plans do not list the spares. Through
Heat's API, a scaling or instance group keeps the spares, and deletes as many of its oldest
unprotected members.
"""
