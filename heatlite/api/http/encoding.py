"""Encodes a response as JSON a piece at a time, so that a long list does not delay other requests."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import falcon

from heatlite.scheduler.sharing import maybe_yield

#: Bytes of a response that are gathered at once. A longer response is sent in chunks of about this size.
_CHUNK = 2**20
_encode = json.JSONEncoder(default=str).encode


def send_json(body: Any, response: falcon.Response) -> None:
    """Make `body` the response's content. In a map, a list may be given as an iterator, whose items
    are then never in memory together. An error in a long response's later items cuts it short."""
    chunks = _chunks(_pieces(body))
    first = next(chunks)
    if len(first) < _CHUNK:
        response.data = first
    else:
        response.stream = itertools.chain([first], chunks)


def _pieces(body: Any) -> Iterator[str]:
    if not (isinstance(body, dict) and any(isinstance(v, list | Iterator) for v in body.values())):
        yield _encode(body)
        return
    for place, (key, value) in enumerate(body.items()):
        yield f"{', ' if place else '{'}{_encode(str(key))}: "
        if isinstance(value, list | Iterator):
            yield "["
            for number, item in enumerate(value):
                maybe_yield()
                yield f", {_encode(item)}" if number else _encode(item)
            yield "]"
        else:
            yield _encode(value)
    yield "}"


def _chunks(pieces: Iterator[str]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        # Slice a long piece, or the server would hold several copies of it for a slow client.
        for start in range(0, len(piece), _CHUNK):
            chunk += piece[start : start + _CHUNK].encode()
            if len(chunk) >= _CHUNK:
                maybe_yield()
                yield bytes(chunk)
                chunk.clear()
    yield bytes(chunk)
