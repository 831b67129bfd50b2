"""Writes the dependencies between a template's resources in Graphviz's or Mermaid's syntax."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from heatlite.cli.display import terminal
from heatlite.engine import Scope


@dataclass(frozen=True)
class Vertex:
    """One resource in the diagram, with the resources of its nested stack."""

    path: str
    resource_name: str
    resource_type: str
    #: The resources of the same stack that it waits for, by the template's word or because of its type.
    requires: list[str]
    implicitly_requires: list[str]
    resources: list["Vertex"]


def vertices_of(scope: Scope, depth: int) -> Iterator[Vertex]:
    """Yield a stack's resources, with those of nested stacks down to `depth` levels."""
    for name, required in scope.graph.items():
        written = required.intersection(scope.bound.requirements(name))
        child = scope.nodes[name].child_scope if depth and name in scope.nodes else None
        yield Vertex(
            str(scope.address.child(name)),
            name,
            scope.bound.resources[name].type,
            sorted(written),
            sorted(required - written),
            list(vertices_of(child, depth - 1)) if child else [],
        )


class _Syntax:
    """The base of a diagram language. Nodes are numbered, so names appear only in labels."""

    head: tuple[str, ...]
    foot: tuple[str, ...]
    node: str
    nested: tuple[str, str]
    edge: str
    implicit_edge: str

    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def escaped(self, text: str) -> str:
        """Return `text` in a form that is safe inside a label."""
        raise NotImplementedError

    def lines(self, vertices: list[Vertex], indent: str) -> Iterator[str]:
        """Yield the nodes of one stack, with their nested stacks, and then its edges."""
        ids = {vertex.resource_name: f"r{next(self._numbers)}" for vertex in vertices}
        for vertex in vertices:
            own = ids[vertex.resource_name]
            name, kind = (
                self.escaped(terminal.clean(text))
                for text in (vertex.resource_name, vertex.resource_type)
            )
            opening = self.nested[0] if vertex.resources else self.node
            yield indent + opening.format(id=own, name=name, type=kind)
            if vertex.resources:
                yield from self.lines(vertex.resources, f"{indent}  ")
                yield indent + self.nested[1]
        for vertex in vertices:
            own = ids[vertex.resource_name]
            for other in vertex.requires:
                yield indent + self.edge.format(ids[other], own)
            for other in vertex.implicitly_requires:
                yield indent + self.implicit_edge.format(ids[other], own)


class Dot(_Syntax):
    """Graphviz's language."""

    head, foot = ("digraph {", "  rankdir=LR", "  node [shape=box]"), ("}",)
    node = r'{id} [label="{name}\n{type}"]'
    nested = (r'subgraph cluster_{id} {{ {id} [label="{name}\n{type}" shape=plaintext]', "}")
    edge, implicit_edge = "{} -> {}", "{} -> {} [style=dashed]"

    def escaped(self, text: str) -> str:
        return re.sub(r'["\\]', r"\\\g<0>", text).replace("&", "&amp;")


class Mermaid(_Syntax):
    """Mermaid's flowchart language."""

    head, foot = ("flowchart LR",), ()
    node = '{id}["{name}<br>{type}"]'
    nested = ('subgraph {id} ["{name} ({type})"]', "end")
    edge, implicit_edge = "{} --> {}", "{} -.-> {}"

    def escaped(self, text: str) -> str:
        return re.sub(r"[^\w .:/-]|\b_|_\b|:(?!:)(?<!::)", lambda found: f"#{ord(found[0])};", text)
