"""Finds resources in other stacks that need this stack's objects because a move has split them.

An example is a subnet that has moved to another stack while its network stayed.
"""

import contextlib
from collections.abc import Iterator

from heatlite.engine.evaluate.scope import stored_node
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError
from heatlite.store.records import Row, Stack
from heatlite.template.faults import InvalidValue


def parts_elsewhere(services: EngineServices, own: Tree) -> dict[str, tuple[Stack, Row]]:
    """Map the id of each needed object to a resource that needs it, and that resource's stack.

    Only stacks that have exchanged resources with this one are searched.
    """
    found: dict[str, tuple[Stack, Row]] = {}
    for tree in _linked(services, own.root):
        context = services.context(tree)
        for row in tree.all_rows():
            # Skip a resource that this plan moves here, and that is still stored in the other stack.
            if row.created and not (row.external or row.lost or own.row(row.id)):
                with contextlib.suppress(InvalidValue, HeatliteError):
                    if (resource := stored_node(context, row).resource).service:
                        found |= dict.fromkeys(resource.lifetime_dependencies(), (tree.root, row))
    return found


def _linked(services: EngineServices, root: Stack) -> Iterator[Tree]:
    """Yield each stack that has exchanged resources with this one, directly or through others."""
    store, ids = services.store, [root.id, *root.move_partners]
    for other in (pair[0] for one in ids if one != root.id and (pair := store.search.by_id(one))):
        # What that stack took may have moved on to a third.
        ids += [one for one in other.move_partners if one not in ids]
        if other.deleted_at is None and other.unopened is None:
            yield Tree(other, *store.tree(other.id))
