"""A logical plan in, the physical plan out: the operators that run, and the exchanges between them.

One pass takes the nodes inputs first. It chooses each one's operators from what is already placed,
so a choice is made once, and nothing later overrules it.
"""

from mrflow.planner import nodes as n
from mrflow.planner.nodes import Node
from mrflow.planner.physical import groups, joins, rows, sorts
from mrflow.planner.physical.builder import Builder
from mrflow.planner.physical.fragments import PhysicalPlan as PhysicalPlan
from mrflow.planner.physical.fragments import Rows
from mrflow.planner.plan import Plan
from mrflow.planner.properties.facts import Tuning

# What can be turned off by name, as the optimizer's rules can.
CHOICES = (
    "fuse_maps",
    "share_scans",
    "insert_combiners",
    "merge_joins",
    "broadcast_joins",
    "reuse_partitioning",
    "adapt_joins",
    "sieve_joins",
    "ride_totals",
    "rescan_inputs",
    "filter_scans",
)


def physical_plan(plan: Plan, tuning: Tuning, prefix: str = "") -> PhysicalPlan:
    """`prefix` starts the names of its fragments and exchanges."""
    builder = Builder(plan, tuning, prefix)
    for node in plan.nodes:
        builder.finished(node, _planned(node, builder))
    return builder.whole()


def _planned(node: Node, builder: Builder) -> Rows:
    match node:
        case n.Load():
            return []  # Each consumer asks the builder for a scan.
        case n.WithScalar():
            from mrflow.planner.physical.scalars import with_scalar

            return with_scalar(node, builder)
        case n.RowWise():
            return rows.row_wise(node, builder)
        case n.Union():
            return builder.united(node)
        case n.Group():
            return groups.group(node, builder)
        case n.Join():
            return joins.join(node, builder)
        case n.Sort():
            return sorts.sort(node, builder)
        case n.Limit():
            return sorts.limit(node, builder)
        case n.Rank():
            return sorts.rank(node, builder)
        case n.Window():
            from mrflow.planner.physical.windows import window

            return window(node, builder)
        case n.Carried() | n.EachRound() | n.Repeat() | n.AfterLoop():
            from mrflow.planner.physical.loops import of_a_loop

            return of_a_loop(node, builder)
        case n.Store():
            return rows.store(node, builder)
        case n.Keep():
            return rows.keep(node, builder)
    raise AssertionError(f"no operator for {type(node).__name__}")
