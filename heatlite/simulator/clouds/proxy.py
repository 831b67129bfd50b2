"""Puts a proxy in front of every simulated service, which now and then answers with an error.

Traefik answers 404 while no router matches a request, as when a service is redeployed, and 503
while the service has no healthy server: https://doc.traefik.io/traefik/v3.0/getting-started/faq/
HAProxy answers 504 once `timeout server` has passed, and the service goes on with the request:
section 1.3.1 of https://docs.haproxy.org/2.8/configuration.html
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator

_LATE_BY = 45.0


def set_up(simulator: "Simulator") -> None:
    simulator.inject(status=404, gateway=True, rate=0.05, seed=1)
    simulator.inject(status=503, gateway=True, rate=0.05, seed=2)
    simulator.inject(
        method="POST", status=504, gateway=True, rate=0.2, seed=3, lands_after=_LATE_BY
    )
