"""`heatlite template`: write out the template, files and values that a stack was given."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import HeatliteError, Refused


def add_to(commands: Any) -> None:
    summary = "Write a stack's template, files and values into a folder."
    add = flags.command(commands, "template", run, summary, flags.stack_name, patch=False)
    text = "those of this revision (default: the latest)"
    add("--revision", metavar="N", type=flags.whole_number, help=text)
    add("--out", metavar="FOLDER", required=True, help="a new or empty folder")


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.template.layout import as_folder

    with open_stacks(arguments) as stacks:
        definition = as_folder(stacks.definition(arguments.name, arguments.revision))
    folder = Path(arguments.out)
    _write(folder, definition.files)
    template, *environments = (
        str(folder / n) for n in (definition.template, *definition.environments)
    )
    if arguments.format == "json":
        files = [str(folder / name) for name in definition.files]
        terminal.show_json({"template": template, "environments": environments, "files": files})
    else:
        words = ["-t", template, *(word for name in environments for word in ("-e", name))]
        terminal.show(
            f"Wrote {terminal.counted(len(definition.files), 'file')} to {folder}. Any secrets are in clear.",
            f"To compare: {report.command_line(arguments, 'plan', arguments.name, *words)}",
        )
    return terminal.DONE


def _write(folder: Path, files: dict[str, str]) -> None:
    from heatlite.files import write_private

    try:
        if os.path.lexists(folder) and any(folder.iterdir()):
            raise Refused(f"{folder} is not empty: give another --out")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_private(folder / name, text)
    except OSError as error:
        raise HeatliteError(f"cannot write to {folder}: {error.strerror}") from None
