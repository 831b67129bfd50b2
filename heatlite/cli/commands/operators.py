"""The commands that run a server or look after the store."""

import argparse
from typing import Any

from heatlite.cli.commands.flags import command


def add_to(commands: Any) -> None:
    command(commands, "simulator", "simulate:serve", "Serve a simulated cloud on loopback.", _port)


def _port(parser: argparse.ArgumentParser) -> None:
    text = "the port; 0, the default, takes a free one"
    parser.add_argument("--port", metavar="N", type=_port_number, default=0, help=text)


def _port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
