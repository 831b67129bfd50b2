"""Dependency graphs: a map from each node to the nodes that it requires."""

import graphlib
import itertools
from collections.abc import Container, Hashable, Iterable
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def find_cycle(graph: dict[N, set[N]]) -> list[N] | None:
    """Return one cycle, or None. Each node in it requires the next, and the last repeats the first."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return None


def break_cycles(graph: dict[N, set[N]], weak: Container[tuple[N, N]] = ()) -> list[list[N]]:
    """Drop an edge of each cycle, a `weak` one if it has any. Returns the cycles that had none."""
    strong_cycles = []
    while cycle := find_cycle(graph):
        edges = list(itertools.pairwise(cycle))
        node, required = next((edge for edge in edges if edge in weak), edges[0])
        if (node, required) not in weak:
            strong_cycles.append(cycle)
        graph[node].discard(required)
    return strong_cycles


def add_edges(graph: dict[N, set[N]], edges: Iterable[tuple[N, N]]) -> None:
    """Add edges between the nodes of an acyclic graph, skipping any that would make a cycle."""
    added = {(a, b) for a, b in edges if a in graph and b in graph and b not in graph[a]}
    for node, required in added:
        graph[node].add(required)
    if added:
        break_cycles(graph, weak=added)
