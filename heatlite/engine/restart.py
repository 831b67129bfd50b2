"""Restarting: replacing a resource together with all in its stack that depends on it."""

from collections import defaultdict

from heatlite.engine.tree import Tree
from heatlite.store.records import Row


def prepare_restart(tree: Tree, path: str) -> str:
    """Returns the mark that the rows to replace have as `unhealthy`."""
    mark = f"{path} is restarted"
    first = tree.find(path)
    if any(row.unhealthy == mark for row in tree.all_rows()):
        # This continues an earlier restart, whose replacements must not be replaced again.
        return mark
    tree.root.accepted = []
    dependants: dict[str, list[Row]] = defaultdict(list)
    for row in tree.all_rows():
        for required in row.requires:
            dependants[required].append(row)
    unmarked = [first]
    while unmarked:
        row = unmarked.pop()
        if row.unhealthy != mark and not row.external:
            row.unhealthy = mark
            tree.save(row)
            unmarked += dependants[row.id]
    return mark
