"""Runs a case through the engine and the interpreter, and says how they differ."""

import re
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from itertools import islice, product

import mrflow
from tests.reference.interpreter.statements import State
from tests.reference.interpreter.values import Bag, Tuple, Unsuitable
from tests.support.scripts import run, write


def comparable(value, kind):
    """Either side's value as text, which tells 1 from 1.0, with each bag in one order."""
    if value is None:
        return "null"
    if isinstance(kind, Bag):
        # The engine gives some bags of one field as lists of plain values.
        rows = (row if isinstance(row, dict | tuple) else (row,) for row in value)
        return "{" + ", ".join(sorted(comparable(row, Tuple(kind.fields)) for row in rows)) + "}"
    if isinstance(kind, Tuple):
        pairs = zip(value.values() if isinstance(value, dict) else value, kind.fields, strict=True)
        return "(" + ", ".join(comparable(part, field.type) for part, field in pairs) + ")"
    return repr(value)


def _misfit(relation, found):
    kind = Tuple(relation.fields)
    runs = [Counter(comparable(row, kind) for row in run) for run in relation.rows.runs]
    found = [comparable(row, kind) for row in found]
    expected, given = sum(runs, Counter()), Counter(found)
    if expected != given:
        return f"lacks {dict(expected - given)}\nhas too many of {dict(given - expected)}"
    rest = iter(found)
    if any(Counter(islice(rest, run.total())) != run for run in runs):
        return f"is out of order: {found}"
    return None


def disagreement(case, way):
    """What is wrong when the engine runs a case with these options, or None."""
    state = State(case.pig).after(case.statements)
    bad_records = state.bad_records(case.outputs)
    write({file.name: file.content for file in case.files})
    way = dict(way)
    text = _on_parquet(case) if way.pop("parquet", False) else case.text
    try:
        done = _run(case, text, **way)
        # Where the language leaves the number open, no rule may change it. The splits may, since
        # they decide how far a LIMIT reads.
        if bad_records is None:
            other = {"optimize": not way.get("optimize", True), "split_size": way.get("split_size")}
            bad_records = _run(case, text, **other).bad_records
    except Exception:
        return traceback.format_exc()
    for alias in case.outputs:
        if misfit := _misfit(state.relations[alias], done[alias].rows()):
            return f"{alias} {misfit}"
    if done.bad_records != bad_records:
        return f"expected {bad_records} bad records, found {done.bad_records}"
    return None


def _on_parquet(case):
    """The script, with each input that has no bad record saved as Parquet."""

    def saved(load):
        try:
            with warnings.catch_warnings(action="ignore"):
                run(f"a = {load[0]}; STORE a INTO '{load[1]}.parquet' OVERWRITE;")
        except mrflow.Error:
            return load[0]
        return load[0].replace(".csv'", ".parquet'")

    return re.sub(r"LOAD '(\w+)\.csv' AS \([^;]*?\)(?=;| SORTED)", saved, case.text)


def _run(case, text, **options):
    with warnings.catch_warnings(action="ignore"):
        options |= {"pig": case.pig, "max_bad_records": 10**6, "overwrite": True}
        return run(text, outputs=case.outputs, **options)


def smallest(case, way):
    """A case that still goes wrong, with fewer statements and outputs."""
    for smaller in _smaller(case):
        with suppress(Unsuitable):
            if disagreement(smaller, way):
                return smallest(smaller, way)
    return case


def _smaller(case):
    aliases = dict.fromkeys(alias for statement in case.statements for alias in statement.assigns)
    choices = [[alias] for alias in aliases]
    choices += [[other for other in case.outputs if other != alias] for alias in case.outputs]
    for asserts, outputs in product([False, True], filter(None, [*choices, case.outputs])):
        needed, kept = set(outputs), []
        for statement in reversed(case.statements):
            if needed.intersection(statement.assigns) or (asserts and "ASSERT" in statement.text):
                needed |= statement.reads
                kept.insert(0, statement)
        if (len(kept), len(outputs)) < (len(case.statements), len(case.outputs)):
            files = [file for file in case.files if file.name.split(".")[0] in needed]
            yield case._replace(files=files, statements=kept, outputs=outputs)
