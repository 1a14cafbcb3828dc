"""Measured sizes in place of guesses, for the order of joins."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mrflow.planner.kept import keeping, reading, with_kept_rows
from mrflow.planner.nodes import Filter, Group, Load, Node, Project, Store
from mrflow.planner.normalize.drop_dead_columns import wanted_columns
from mrflow.planner.plan import Plan, inputs_first
from mrflow.planner.properties.estimates import is_guessed
from mrflow.planner.properties.facts import Facts, Tuning
from mrflow.planner.properties.join_graph import JoinGraph, chains
from mrflow.planner.properties.loops import NO_LOOP
from mrflow.runtime.driver.kept import KeptInput

_NOTE = "its size is a guess, so a run computes it first and then orders the joins"


def measure_join_inputs(plan: Plan, tuning: Tuning) -> Plan:
    """Computes first those smaller inputs of a chain of joins whose rows no sample can tell.

    Before: Join(Join(sales, shops), Filter(products, a Python function))
    After:  Join(Join(sales, shops), Load(those products, with their true statistics))
    """
    facts = Facts(plan, tuning)
    found = [node for _, graph in chains(plan) for node in _guessed_inputs(graph, plan, facts)]
    # One that lies inside another is measured when that one is planned.
    inside = set(inputs_first(source for node in found for source in node.inputs))
    found = [node for node in found if node not in inside]
    if not found or _replaces_an_input(plan):
        return plan
    if tuning.compute is None:
        return plan.rebuilt(lambda old, done: _noted(old, done, old in found))
    wanted = wanted_columns(plan)
    keeps = {node: keeping(node, wanted[node], f"measured {n}") for n, node in enumerate(found)}
    segments = tuning.compute(Plan(tuple(keeps.values())))
    return with_kept_rows(reading(plan, keeps), segments).rebuilt(_with_statistics)


def _guessed_inputs(graph: JoinGraph, plan: Plan, facts: Facts) -> Iterator[Node]:
    """Keeping the bulk of the input would cost more than a poor order, unless it is summed up."""
    # The graph renames an input with a projection of its own.
    inputs = [node if node in plan.consumers else node.inputs[0] for node in graph.inputs]
    if len(inputs) < 3 or any(facts.loop(node) != NO_LOOP for node in graph.members):
        return
    below = [inputs_first([node]) for node in inputs]
    loads = [[node for node in nodes if isinstance(node, Load)] for nodes in below]
    if not any(load.statistics for own in loads for load in own):
        return
    sizes = [sum(load.source.size() or 0 for load in own) for own in loads]
    for node, nodes, size in zip(inputs, below, sizes, strict=True):
        readers = {reader for each in nodes[:-1] for reader in plan.consumers[each]}
        alone = readers <= set(nodes) and not plan.is_shared(node)
        guessed = any(is_guessed(each, facts.estimates) for each in nodes)
        cheap = 2 * size <= sum(sizes) or _is_summary(node)
        if alone and guessed and cheap and not isinstance(node, Load):
            yield node


def _is_summary(node: Node) -> bool:
    """Whether it has at most a flat row for each key of a group."""
    while isinstance(node, Filter | Project):
        node = node.inputs[0]
    return isinstance(node, Group) and not any(f.type.dtype.is_nested() for f in node.schema)


def _replaces_an_input(plan: Plan) -> bool:
    """Only within one program is it seen that skipped records would then be lost."""
    outputs = [node.output for node in plan.outputs if isinstance(node, Store)]
    paths = (path for node in plan.nodes if isinstance(node, Load) for path in node.source.paths())
    return any(output.replaces(path) for path in paths for output in outputs)


def _noted(old: Node, done: Mapping[Node, Node], found: bool) -> Node:
    node = old.map_inputs(done.__getitem__)
    return node.noting(_NOTE) if found else node


def _with_statistics(node: Node, done: Mapping[Node, Node]) -> Node:
    if isinstance(node, Load) and isinstance(node.source, KeptInput) and node.used is None:
        names = node.schema.names
        return replace(node, used=names, statistics=node.source.statistics(names))
    return node.map_inputs(done.__getitem__)
