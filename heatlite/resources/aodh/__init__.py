"""Alarms, which call URLs when a measurement passes a threshold or an event happens.

An alarm usually calls a scaling policy's `alarm_url`. Only `heatlite serve` serves that URL, so on
the command line it is null, also with `trust+` before it. A plan then refuses a new alarm, and
warns of an existing one. Trigger the policy with `heatlite signal` instead.

Whoever has an action's URL may be able to scale the stack, so plans, drift, events and errors mask
these URLs. Aodh shows them to every member of the project. A name in `alarm_queues` and its like
becomes a `trust+zaqar://` action; heatlite neither makes nor checks that queue.

Suspending a stack disables its alarms, and resuming it restores `enabled`. An update keeps an
alarm's state, and the actions that others added. Those are drift, and `apply --repair` asks before
it removes them. A setting that the template leaves out is compared with Aodh's default. `check`
fails if an alarm is gone or has drift, not because it is ringing. An alarm without a `description`
has heatlite's marker there.

The Gnocchi alarms need an `aggregation_method`, although Heat's schema calls it optional. A plan
refuses one that has none.
"""
