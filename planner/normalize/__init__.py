"""What is done to every plan, with the optimizer on or off.

These passes settle which records can be bad and which bags are built, so no rule changes either.
"""

from itertools import count

from mrflow.planner.normalize.drop_dead_columns import drop_dead_columns
from mrflow.planner.normalize.drop_unused_results import drop_unused_results
from mrflow.planner.normalize.fold_bags import fold_bags
from mrflow.planner.normalize.merge_loads import merge_loads
from mrflow.planner.normalize.merge_projections import merge_projections
from mrflow.planner.normalize.narrow_bags import narrow_bags
from mrflow.planner.normalize.skip_files import skip_files
from mrflow.planner.normalize.slice_bags import slice_bags
from mrflow.planner.normalize.split_distinct import has_distinct, split_distinct
from mrflow.planner.plan import Plan
from mrflow.runtime.data.batches import hidden


def normalize(plan: Plan) -> Plan:
    names = (hidden(f"m{number}") for number in count(1))
    plan = skip_files(merge_loads(drop_unused_results(plan)))
    plan = drop_dead_columns(merge_projections(fold_bags(plan, names)))
    while has_distinct(plan):
        plan = drop_dead_columns(fold_bags(split_distinct(plan, names), names))
    return slice_bags(merge_projections(drop_dead_columns(narrow_bags(plan))))
