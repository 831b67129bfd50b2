"""Routes that redirect a path with only a stack's name or id to the path that has both."""

from urllib.parse import quote

from heatlite.api.http.call import Call
from heatlite.api.http.routing import PROJECT, Reply, route

#: What may follow the stack's name in such a path, with its HTTP methods, separated by spaces.
_PARTS = {
    "": "GET POST PUT PATCH DELETE",
    "/actions": "POST",
    "/snapshots": "GET POST",
    "/preview": "PUT PATCH",
    "/abandon": "DELETE",
    **dict.fromkeys(
        ("/resources", "/events", "/template", "/environment", "/files", "/outputs", "/export"),
        "GET",
    ),
}


def redirect(call: Call) -> Reply:
    name, *parts = call.request.path.split("/")[4:]
    root, stack = call.find(name)
    url = call.url(root.project, stack, *parts)
    if query := call.request.query_string:
        url += "?" + quote(query, safe="%&=+,:/;", encoding="latin-1", errors="replace")
    return Reply(302, {"code": "302 Found", "title": "Found", "message": url}, {"Location": url})


for _part, _methods in _PARTS.items():
    for _method in _methods.split():
        route(_method, PROJECT + "/stacks/{name}" + _part, "stacks:lookup")(redirect)
# A stack may be named "detail" or "preview". Redirect the methods that those routes do not take.
for _name, _taken in (("detail", "GET"), ("preview", "POST")):
    for _method in {*_PARTS[""].split()} - {_taken}:
        route(_method, f"{PROJECT}/stacks/{_name}", "stacks:lookup")(redirect)
