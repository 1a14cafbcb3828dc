"""Plans in, an account of how they would run out: as text, as JSON or as a drawing.

A script has a plan for each step, that is, each set of outputs that are computed together.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from textwrap import indent
from typing import Any, NamedTuple

from mrflow.grammar.diagnostics import printable
from mrflow.planner.compiler import Compiled, Job, compile_plan
from mrflow.planner.compiler.document import Remark, job_document
from mrflow.planner.compiler.job_graph import JobGraph
from mrflow.planner.complexity.account import Account
from mrflow.planner.complexity.bounds import JobCost, job_costs
from mrflow.planner.complexity.glossary import Glossary
from mrflow.planner.drawings.dot import as_dot
from mrflow.planner.nodes import Filter, Flatten, Load, Node
from mrflow.planner.optimizer import Tuning
from mrflow.planner.physical.joins.operators import Join
from mrflow.planner.physical.operators import ByKey, Map, Operator, Scan
from mrflow.planner.plan import Derived, Plan, describe
from mrflow.planner.properties.estimates import Estimate, estimate_of
from mrflow.planner.spellings import spellings
from mrflow.runtime.data.batches import spelling
from mrflow.runtime.expressions.tree import all_of


class Step(NamedTuple):
    written: Plan
    compiled: Compiled
    graph: JobGraph


class Explanation:
    """How a script would run, and what it would cost. It prints as `mrflow explain` does."""

    def __init__(self, plans: Sequence[Plan], tuning: Tuning, sample: bool = False) -> None:
        self._tuning = tuning
        self._steps: list[Step] = []
        self.reuse: list[str] = []  # What a cache would spare, if there is one.
        costs: list[JobCost] = []
        for glossary in map(Glossary, plans):
            compiled = compile_plan(glossary.plan, tuning)
            self._steps.append(Step(glossary.plan, compiled, JobGraph(compiled.jobs)))
            costs += job_costs(compiled, glossary)
        sampler = None
        if sample:
            from mrflow.planner.complexity.sampling import Sampler

            sampler = Sampler([step.written for step in self._steps], tuning)
        self._account = Account(costs, sampler)

    def __repr__(self) -> str:
        sections = []
        for number, step in enumerate(self._steps, 1):
            if len(self._steps) > 1:
                sections.append(f"== Step {number} of {len(self._steps)} ==")
            sections.append(_section("Plan as written", step.written))
            sections.append(_section("Plan after optimizing", step.compiled.optimized))
            sections.append(_section("Jobs", step.compiled.text(_estimated_rows())))
            if len(path := step.graph.critical_path()) < len(step.compiled.jobs):
                line = " -> ".join(f"job {number}" for number in path)
                sections.append(f"Critical path: {line}. The others can run beside these.")
        sections.append(self._complexity())
        if self.reuse:
            sections.append(_section("Reuse", "\n".join(self.reuse)))
        if disabled := self._tuning.disabled:  # A rule that is off leaves no reasons in the plan.
            sections.append(f"Rules turned off: {', '.join(sorted(disabled))}")
        return "\n\n".join(sections)

    def _repr_html_(self) -> str:
        from html import escape

        from mrflow.planner.drawings.svg import plan_svg

        drawings = ""
        for step in self._steps:
            with spelling(spellings(step.compiled.optimized.nodes)):
                drawings += plan_svg(step.compiled.optimized)
        return f'<div style="overflow:auto">{drawings}<pre>{escape(self._complexity())}</pre></div>'

    def to_dict(self) -> dict[str, Any]:
        """The document of `--format json`."""
        account = self._account
        firsts = [0, *accumulate(len(step.compiled.jobs) for step in self._steps)]
        jobs = [
            {
                "number": number,
                "step": step,
                "after": [
                    firsts[step - 1] + each for each in self._steps[step - 1].graph.awaited(job)
                ],
                **job_document(job),
                "bounds": account.job_document(cost),
            }
            for number, ((step, job), cost) in enumerate(
                zip(self._jobs(), account.jobs, strict=True), 1
            )
        ]
        steps = [
            {"written": _nodes(step.written), "optimized": _nodes(step.compiled.optimized)}
            for step in self._steps
        ]
        reuse = {"reuse": self.reuse} if self.reuse else {}
        return {"jobs": jobs, "bounds": account.document(), "steps": steps, **reuse}

    def styled(self, style: str) -> str:
        """Whole lines of "text", "json" or Graphviz's "dot"."""
        if style == "dot":
            return as_dot([(step.written, step.compiled) for step in self._steps])
        return f"{json.dumps(self.to_dict(), indent=2) if style == 'json' else self}\n"

    def _jobs(self) -> list[tuple[int, Job]]:
        return [(n, job) for n, step in enumerate(self._steps, 1) for job in step.compiled.jobs]

    def _complexity(self) -> str:
        if not self._steps:
            return "The script computes no rows."
        titles = [
            f"{f'step {step}, ' if len(self._steps) > 1 else ''}job {job.number}"
            for step, job in self._jobs()
        ]
        return _section("Complexity", "\n".join(self._account.lines(titles)))


def _estimated_rows() -> Remark:
    """Samples each input, as a run does only where the estimates can change its plan."""

    def estimated(node: Node, known: Mapping[Node, Estimate | None]) -> Estimate | None:
        if isinstance(node, Load) and node.statistics is None:
            node = replace(node, statistics=node.source.statistics(node.used or ()))
        return estimate_of(node, known)

    estimates = Derived(estimated)

    def remark(operator: Operator) -> str:
        changes = isinstance(operator, Scan | ByKey | Join) or (
            isinstance(operator, Map) and isinstance(operator.logical, Filter | Flatten)
        )
        node = operator.logical
        if isinstance(node, Load) and node.predicate and node.source.applied(node.predicate):
            node = Filter(node, all_of(node.source.applied(node.predicate)))
        if not changes or (estimate := estimates[node]) is None:
            return ""
        rows = round(float(f"{estimate.rows:.2g}"))
        return f"  ~{rows:,} row{'s' * (rows != 1)}"

    return remark


def _section(heading: str, value: object) -> str:
    lines = indent(str(value).rstrip(), "  ").split("\n")
    return "\n".join([f"{heading}:", *map(printable, lines)])


def _nodes(plan: Plan) -> list[dict[str, Any]]:
    ids = {node: number for number, node in enumerate(plan.nodes)}
    with spelling(spellings(plan.nodes)):
        texts = {node: describe(node) for node in ids}
    return [
        {
            "id": number,
            "operator": type(node).__name__,
            "text": texts[node],
            "inputs": [ids[each] for each in node.inputs],
            "alias": node.alias,
            "line": node.site.line if node.site else None,
            "notes": list(node.notes),
        }
        for node, number in ids.items()
    ]
