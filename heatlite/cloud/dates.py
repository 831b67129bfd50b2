"""Reads the dates in a cloud's replies."""

import datetime


def parse_date(text: object) -> float | None:
    """Return a cloud's date in seconds since the epoch, or None if it is no date."""
    try:
        date = datetime.datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()
