"""Reads the examples of the manual, so that tests can run them as they stand.

Each page is followed from top to bottom in an empty folder that holds a copy of ``examples``.

``.. code-block:: console``
    Each ``$`` line is run, and must end with status 0, or with N if it ends in ``# status N``. The
    lines below it must be in its output, where ``...`` stands for anything. A ``heatlite`` command
    runs in the test's process on the fake clock, and may be followed by ``>`` or ``|``. Without
    ``--simulate`` it finds a new simulated cloud, which has a service for ``--remote``.
``.. code-block:: console`` with ``:class: shell``
    For what needs real processes (``&``, ``kill``, other clients). tests/functional/test_manual.py
    types these blocks, and only these, into one bash for each page.
A block with ``:caption: FILE``
    Is saved as that file.
``.. code-block:: yaml``
    Unless another block names its file, a template is built and deleted, and an environment is
    validated. A template may leave out its version.
``.. code-block:: python``
    Is run, and then each of its functions ``test_*``.
``.. code-block:: text``, ``ini`` and the like
    Is not run. The commands and flags of a synopsis must exist, and so must any option.

Two comments are understood. ``.. set-up`` holds ``$`` lines that are run but not shown.
``.. run by tests/FILE.py`` or ``.. needs systemd`` exempts the next block. A template that such a
block writes with ``<<END`` is still built, through the service.
"""

import dataclasses
import re
import textwrap
from pathlib import Path

PROJECT = Path(__file__).parents[1]
DOCS = PROJECT / "docs"
PAGES = [PROJECT / "README.rst", *sorted(DOCS.rglob("*.rst"))]

_BLOCK = re.compile(
    r"""
    (?:^[ ]*\.\.[ ](?P<exemption>run[ ]by[ ]\S+|needs[ ]systemd)\n\n)?
    ^(?P<indent>[ ]*)
    (?: \.\.[ ]code-block::[ ](?P<language>\w+) | (?P<hidden>\.\.[ ]set-up) | (?![ ]|\.\.[ ]).*:: )\n
    (?P<options>(?:[ ]+:\w+:.*\n)*)
    (?P<text>(?:(?P=indent)[ ]+.*\n|\n)+)
    """,
    re.MULTILINE | re.VERBOSE,
)


@dataclasses.dataclass
class Command:
    line: str
    status: int
    shown: str

    @property
    def pattern(self):
        """A regular expression for the output, once `squeezed`."""
        return ".*".join(re.escape(squeezed(part)) for part in self.shown.split("...")) or "^"


@dataclasses.dataclass
class Block:
    #: None for a literal block, which follows "::".
    language: str | None
    text: str
    caption: str | None
    needs_shell: bool
    exemption: str | None

    @property
    def file(self):
        return self.caption if self.caption and " " not in self.caption else None

    @property
    def commands(self):
        if self.language != "console":
            return
        for step in re.split(r"^\$ ", re.sub(r"\\\n *", "", self.text), flags=re.MULTILINE)[1:]:
            line, _, shown = step.partition("\n")
            line, _, comment = line.partition(" # ")
            status = re.match(r"status (\d+)", comment)
            yield Command(line.strip(), int(status[1]) if status else 0, shown)


def blocks(page):
    """Return the blocks of the page at this path, in order."""
    found = []
    for match in _BLOCK.finditer(page.read_text()):
        options = dict(re.findall(r":(\w+): *(.*)", match["options"]))
        found.append(
            Block(
                language="console" if match["hidden"] else match["language"],
                text=textwrap.dedent(match["text"]).strip() + "\n",
                caption=options.get("caption"),
                needs_shell=options.get("class") == "shell",
                exemption=match["exemption"],
            )
        )
    return found


def squeezed(text):
    return " ".join(text.split())


def for_each(pages):
    """Give a test class one test for each page, which calls its method `follow`."""

    def add_tests(cls):
        for page in pages:
            name = re.sub(r"\W", "_", str(page.relative_to(PROJECT).with_suffix("")))
            setattr(cls, f"test_{name.lower()}", lambda self, page=page: self.follow(page))
        return cls

    return add_tests
