"""A plan in, a cheaper plan out. The rows, and which records are bad, stay the same."""

from collections.abc import Callable, Iterable

from mrflow.planner.nodes import Node
from mrflow.planner.normalize import normalize
from mrflow.planner.normalize.merge_projections import merge_projections
from mrflow.planner.physical import CHOICES
from mrflow.planner.plan import Plan
from mrflow.planner.properties.facts import Facts, rewrite
from mrflow.planner.properties.facts import Tuning as Tuning
from mrflow.planner.rules.aggregate_before_joins import aggregate_before_joins
from mrflow.planner.rules.count_values import count_values
from mrflow.planner.rules.drop_unseen_sorts import drop_unseen_sorts
from mrflow.planner.rules.gather_statistics import gather_statistics
from mrflow.planner.rules.join_on_conditions import join_on_equalities, join_on_ranges
from mrflow.planner.rules.keep_top_n import keep_top_n
from mrflow.planner.rules.measure_join_inputs import measure_join_inputs
from mrflow.planner.rules.order_joins import order_joins
from mrflow.planner.rules.prune_columns import prune_columns
from mrflow.planner.rules.push_filters import push_filters
from mrflow.planner.rules.share_equal_work import share_equal_work
from mrflow.planner.rules.spread_values import spread_values
from mrflow.planner.rules.total_from_rows import total_from_rows
from mrflow.planner.rules.transfer_predicates import transfer_predicates
from mrflow.runtime.core.frozen import frozen


@frozen
class Rule:
    name: str
    apply: Callable[[Plan, Tuning], Plan]


def _on_plan(rule: Callable[[Plan], Plan]) -> Rule:
    return Rule(rule.__name__, lambda plan, _: rule(plan))


def _on_nodes(rule: Callable[[Node, Facts], Node]) -> Rule:
    return Rule(rule.__name__, lambda plan, tuning: rewrite(plan, rule, tuning))


_BEFORE_MEASURING = (
    _on_plan(drop_unseen_sorts),
    _on_plan(gather_statistics),
    _on_plan(push_filters),
    _on_nodes(join_on_equalities),
)
_FROM_MEASURING = (
    Rule("measure_join_inputs", measure_join_inputs),
    Rule("order_joins", order_joins),
    _on_plan(push_filters),
    _on_nodes(join_on_ranges),
    _on_nodes(transfer_predicates),
    _on_nodes(aggregate_before_joins),
    _on_nodes(count_values),
    _on_nodes(keep_top_n),
    _on_nodes(total_from_rows),
    _on_plan(share_equal_work),
    _on_plan(prune_columns),
    _on_nodes(spread_values),
)
RULES = _BEFORE_MEASURING + _FROM_MEASURING
RULE_NAMES = (*dict.fromkeys(rule.name for rule in RULES), *CHOICES)


Trace = Callable[[str, Plan], None]  # Takes the name of each rule that is on, and its result.


def optimize(plan: Plan, tuning: Tuning, trace: Trace | None = None) -> Plan:
    return _applied(RULES, normalize(plan), tuning, trace)


def optimize_part(part: Plan, tuning: Tuning) -> Plan:
    """Goes on with a part of a plan that `tuning.compute` was given."""
    return _applied(_FROM_MEASURING, part, tuning, None)


def _applied(rules: Iterable[Rule], plan: Plan, tuning: Tuning, trace: Trace | None) -> Plan:
    for rule in rules:
        if rule.name not in tuning.disabled:
            plan = rule.apply(plan, tuning)
            if trace is not None:
                trace(rule.name, plan)
    return merge_projections(plan)
