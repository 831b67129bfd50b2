"""Wait conditions, their handles, and access keys for guests.

The manual's page "Signals and software" shows how guests signal, with and without the service.

A signal is at most 1 MiB, and is stored encrypted before it is handled, so a crash does not lose
it. The service answers 200 once it has accepted one, or 400 with the reason. A signal that changes
the stack, as to a scaling policy, waits for a running operation to end, and the events give its
result. It is refused on a stack that is suspended, or whose last change is unfinished.

After a signal, heatlite refreshes the metadata and outputs that refer to what changed. Properties
follow at the next update. A signal that reaches Swift after the wait has ended causes no refresh.

Ceph RGW can stand in for Swift. It accepts only URLs that are signed with the account's key, so
heatlite uses that key, or sets `Temp-URL-Key-2` if the account has none. It never overwrites a key,
and leaves its own when the stack goes. Changing the key voids the URLs.

A guest's credentials survive a restart and a change of the store's key. They end with its resource,
even if that is retained. For the transports that log in to Keystone, each resource gets a user and
an empty project in `[stack_domain]`, both named `heatlite-` and an id. A guest cannot change its
password, so the user is exempt from Keystone's rules on expiry, lockout and inactivity. For
`HEAT_SIGNAL` and `POLL_SERVER_HEAT`, the catalog's `orchestration` endpoint must lead to the service.
"""
