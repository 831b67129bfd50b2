"""Routes that list stacks, with filters, sorting and pages."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

from heatlite.api.http.call import Call
from heatlite.api.http.routing import PROJECT, route
from heatlite.api.responses import views
from heatlite.store.listing import Kind, StackQuery
from heatlite.store.records import Stack
from heatlite.template.secrets import Secrets

#: The column that each filter looks at.
_FILTERS = {
    "id": "id",
    "name": "name",
    "action": "action",
    "status": "state",
    "tenant": "project",
    "username": "creator",
    "timeout_mins": "timeout",
}
#: Heat also takes the names that a stack's fields have in its answers, and Horizon sends those.
_FILTERS |= {f"stack_{name}": _FILTERS[name] for name in ("name", "action", "status")}
_FILTERS["stack_owner"] = _FILTERS["username"]
_SORT_KEYS = {
    "stack_name": "name",
    "stack_status": "status",
    "creation_time": "created_at",
    "updated_time": "changed_at",
}


@route("GET", PROJECT + "/stacks", "stacks:index")
def index(call: Call) -> Any:
    return _listing(call, views.stack_summary)


@route("GET", PROJECT + "/stacks/detail", "stacks:detail")
def detail(call: Call) -> Any:
    return _listing(call, lambda _, r, s: views.stack_details(call, r, s, Secrets(r.secrets)))


def _listing(call: Call, describe: Callable[[Call, Stack, Stack], dict[str, Any]]) -> Any:
    is_global = call.flag("global_tenant")
    if is_global:
        call.service.policy.enforce(call.caller, "stacks:global_index")
    # As in Heat, an administrator's list has the stacks of all projects.
    is_global |= call.is_admin
    store, limit = call.service.store, call.number("limit")
    query = _query(call, None if is_global else call.project)
    keys = [_SORT_KEYS[name] for name in call.values("sort_keys") if name in _SORT_KEYS]
    # Heat's default is the newest first, and otherwise ascending.
    direction = call.choice("sort_dir", ("asc", "desc")) or ("asc" if keys else "desc")
    page = store.listings.page(query, keys, direction == "desc", _marked(call, is_global), limit)
    reply: dict[str, Any] = {
        "stacks": (
            describe(call, root, stack) | ({"project": root.project} if is_global else {})
            for root, stack in store.search.by_ids(page)
        )
    }
    if page and len(page) == limit:
        rest = urlencode({**call.request.params, "marker": page[-1]}, doseq=True)
        reply["links"] = [views.link("next", f"{call.base_url}{quote(call.request.path)}?{rest}")]
    if call.flag("with_count"):
        reply["count"] = store.listings.count(query)
    return reply


def _query(call: Call, project: str | None) -> StackQuery:
    parents = call.values("owner_id") or call.values("parent")
    shown = {
        Kind.ROOT: True,
        Kind.NESTED: call.flag("show_nested") or bool(parents),
        Kind.DELETED: call.flag("show_deleted"),
    }
    hidden = [] if call.flag("show_hidden") else [call.service.settings.hidden_stack_tags]
    return StackQuery(
        project,
        [kind for kind in Kind if shown[kind]],
        [
            (column, [word.upper() for word in words] if column in ("action", "state") else words)
            for name, column in _FILTERS.items()
            if (words := call.values(name))
        ],
        parents,
        tags=_split(call.values("tags")),
        tags_any=_split(call.values("tags_any")),
        not_tags=_split(call.values("not_tags")),
        not_tags_any=_split(call.values("not_tags_any")),
        hidden_tags=_split(hidden),
    )


def _marked(call: Call, is_global: bool) -> tuple[Stack, Stack] | None:
    """Return the stack that the paging parameter `marker` names, with its root. It may have been
    deleted since.
    """
    if (marker := call.value("marker")) is None:
        return None
    marked = call.service.store.search.by_id(marker)
    # As in Heat, a marker that is no stack of the caller's is ignored.
    return marked if marked and (is_global or marked[0].project == call.project) else None


def _split(texts: list[str]) -> set[str]:
    return {tag for text in texts for tag in text.split(",") if tag}
