"""Plans and their jobs in, one graph in Graphviz's language out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from mrflow.grammar.diagnostics import printable
from mrflow.planner.compiler import Compiled
from mrflow.planner.nodes import Node
from mrflow.planner.plan import Plan, describe
from mrflow.planner.spellings import spellings
from mrflow.runtime.data.batches import spelling
from mrflow.runtime.scheduling.unrolling import stages_in
from mrflow.runtime.shuffle.job import Stage


def as_dot(steps: Sequence[tuple[Plan, Compiled]]) -> str:
    """Each step has its plan as written, and compiled."""
    lines = ["digraph mrflow {", 'graph [labeljust=l, fontname="Helvetica"];']
    lines.append('node [shape=box, style=rounded, fontname="Helvetica", fontsize=11];')
    for number, (written, compiled) in enumerate(steps, 1):
        optimized = compiled.optimized
        title = f"step {number}, " if len(steps) > 1 else ""
        for name, label, nodes, body in (
            (f"written{number}", "as written", written.nodes, partial(_plan_drawing, written)),
            (f"optimized{number}", "optimized", optimized.nodes, partial(_plan_drawing, optimized)),
            (f"jobs{number}", "jobs", compiled.nodes, partial(_jobs_drawing, compiled)),
        ):
            with spelling(spellings(nodes)):
                lines += _cluster(name, title + label, body(name))
    return "\n  ".join(lines) + "\n}\n"


def _cluster(name: str, title: str, body: Iterable[str]) -> list[str]:
    inside = (f"  {line}" for line in (f"label={_label(title)};", *body))
    return [f"subgraph cluster_{name} {{", *inside, "}"]


def _plan_drawing(plan: Plan, prefix: str) -> Iterator[str]:
    ids = {node: f"{prefix}_{number}" for number, node in enumerate(plan.nodes)}
    for node, id_ in ids.items():
        yield f"{id_} [label={_label(*_caption(node))}];"
        yield from (f"{ids[each]} -> {id_};" for each in node.inputs)


def _jobs_drawing(compiled: Compiled, prefix: str) -> Iterator[str]:
    """A box for each stage, and an arrow for each exchange."""
    stages = {stage.name: stage for stage, _ in stages_in(compiled.program.parts)}
    ids = {name: f"{prefix}_{number}" for number, name in enumerate(stages)}
    for job in compiled.jobs:
        captions = {name: _label(*_stage_lines(stages[name])) for name in job.stages}
        boxes = (f"{ids[name]} [label={caption}];" for name, caption in captions.items())
        yield from _cluster(f"{prefix}_job{job.number}", f"job {job.number}", boxes)
    writers = {exchange: name for name, stage in stages.items() for exchange in stage.writes}
    for name, stage in stages.items():
        for exchange in filter(writers.__contains__, stage.reads):
            yield f"{ids[writers[exchange]]} -> {ids[name]} [label={_label(exchange)}];"


def _stage_lines(stage: Stage) -> list[str]:
    return [f"{stage.phase}: {stage.source}", *map(str, stage.pipeline.walk())]


def _caption(node: Node) -> list[str]:
    return [f"{node.alias} = {describe(node)}" if node.alias else describe(node), *node.notes]


def _label(*lines: str) -> str:
    """Graphviz would read backslashes as directives, and `&..;` as an entity."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "".join(printable(line).translate(escapes) + "\\l" for line in lines) + '"'
