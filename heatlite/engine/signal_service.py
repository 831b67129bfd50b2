"""What carries guests' signals to the engine."""

from heatlite.store.records import Row, Stack


class SignalService:
    """This one serves no URL, as is the case on the command line."""

    def __init__(self, plays_guests: bool = False) -> None:
        #: Whether the engine itself sends what a successful guest would.
        self.plays_guests = plays_guests

    def url(self, kind: str, root: Stack, row: Row) -> str | None:
        return None


class SimulatedSignals(SignalService):
    """Every kind counts as served, at an address that can never resolve."""

    def url(self, kind: str, root: Stack, row: Row) -> str:
        return f"http://heatlite.invalid/{kind}/{root.name}/{row.id}"
