"""Warns of each place where all the rows go to one key, or where two large inputs are crossed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

from mrflow.grammar.diagnostics import Diagnostic
from mrflow.grammar.source import Source, Span
from mrflow.planner import nodes as n
from mrflow.planner.complexity.glossary import Glossary, key_words
from mrflow.planner.complexity.holding import why_held
from mrflow.planner.complexity.terms import CONSTANT
from mrflow.planner.normalize import normalize
from mrflow.planner.optimizer import Tuning, optimize
from mrflow.planner.plan import Plan
from mrflow.planner.properties.sizes import Sizes, size_text
from mrflow.runtime.data.batches import Site
from mrflow.runtime.expressions.aggregates.base import Collect
from mrflow.runtime.operators.join.conditions import inequalities

_SKETCH = "`TABLE t: APPROX quantile(N)` keeps a small sketch in each mapper"
_REWRITES = {"QUANTILE": _SKETCH, "POINTS": _SKETCH}
_AGGREGATE = (
    "an aggregate (a builtin, or a class with @mrflow.aggregate) runs in every mapper;"
    " or group by a key that has many values"
)
_SCALAR = (
    "compute the total alone, as in `t = FOREACH (GROUP a ALL) GENERATE COUNT(a) AS n;`,"
    " and read it as `t.n` in a FOREACH over the rows"
)
_CONDITION = "an equality or an inequality between the two inputs lets the join search for matches"
_LARGE_PRODUCT = 1e12  # Of two sizes in bytes: about a billion pairs of rows.
_REAL_KEY = "join on a field; if one side has a single row, read it as a scalar, as in `totals.n`"


def skew_warnings(plans: Sequence[Plan], source: Source) -> list[Diagnostic]:
    found = (
        Diagnostic("one-key", message, _span(site, source), hint, "warning")
        for plan in plans
        for site, message, hint in _on_one_key(Glossary(plan))
    )
    products = (
        Diagnostic("cross-product", message, _span(site, source), _CONDITION, "warning")
        for plan in plans
        for site, message in _cross_products(plan)
    )
    return list(dict.fromkeys((*found, *products)))


def _cross_products(plan: Plan) -> Iterator[tuple[Site | None, str]]:
    """The joins that, even when optimized, pair each row of a large input with all of another."""
    if not any(isinstance(node, n.Join) and not node.left_keys for node in plan.nodes):
        return
    optimized = optimize(plan, Tuning())
    sizes = Sizes(optimized)
    for node in optimized.nodes:
        if not isinstance(node, n.Join) or node.left_keys:
            continue
        searched = node.condition and inequalities(node.condition, node.left.schema.names)
        left, right = (sizes[side].likely for side in node.inputs)
        if not searched and max(left, right) < inf and left * right > _LARGE_PRODUCT:
            both = f"{size_text(left)} and {size_text(right)}"
            yield node.site, f"this pairs every row with every other, and the inputs are {both}"


def _on_one_key(glossary: Glossary) -> Iterator[tuple[Site | None, str, str]]:
    plan = normalize(glossary.plan)
    for node in plan.nodes:
        written = glossary.written(node.site)
        if written is None or any(glossary.growth(each) == CONSTANT for each in written.inputs):
            continue
        if isinstance(node, n.Group) and isinstance(written, n.Group):
            whole = [m.aggregate for m in node.measures if not m.aggregate.combines]
            if not whole or key_words(written.input, written.keys):
                continue
            message = f"all the rows of {glossary.name(written.input)} go to one reducer"
            if held := why_held(node, plan):
                message += f", and must fit in its memory: {held}"
            flattened = isinstance(whole[0], Collect) and whole[0].sliced
            hint = _SCALAR if flattened else _REWRITES.get(whole[0].name, _AGGREGATE)
            yield node.site, message, hint
        elif isinstance(written, n.Join) and _on_a_constant(written):
            names = " and ".join(map(glossary.name, written.inputs))
            yield node.site, f"all the rows of {names} have one key in this join", _REAL_KEY


def _on_a_constant(join: n.Join) -> bool:
    """A CROSS has no keys, and says what it means."""
    varies = (key_words(join.side(side), join.keys(side)) for side in n.SIDES)
    return bool(join.left_keys) and not any(varies)


def _span(site: Site | None, source: Source) -> Span | None:
    if site is None:
        return None
    if site.script != source.name:  # An imported file, of which the site keeps the one line.
        source = Source("\n" * (site.line - 1) + site.text, site.script)
    before = sum(len(line) + 1 for line in source.text.split("\n")[: site.line - 1])
    start = max(before, source.text.find(site.text, before))
    return Span(source, start, start + len(site.text))
