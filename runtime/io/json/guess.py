"""What a JSON reader has inferred of its columns, and how later records correct it."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mrflow.runtime.core.errors import Error, RunError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Schema
from mrflow.runtime.data.bad_records import Finding
from mrflow.runtime.io.base import Gaps, KeyPath
from mrflow.runtime.io.json import inference

MOST_COLUMNS = 10_000
NO_COLUMNS = Schema(())


@frozen
class Guess:
    """Has only the columns whose types the script does not state."""

    sampled: Schema
    current: Schema
    takes_new_keys: bool  # The script lists no columns, and would see another one.
    is_partial: bool  # The sample was not the whole input.

    def review(
        self, misfits: Mapping[int, dict[str, Any]], wanted: Schema
    ) -> tuple[int, Finding] | None:
        """What some records that do not fit show, and the first that calls for a wider schema.

        None if all of them are junk.
        """
        watched = set(wanted.names) & set(self.current.names)
        known, before = set(self.current.names), inference.settled_columns(self.current)
        records = [
            {
                k: v
                for k, v in each.items()
                if k in watched or (self.takes_new_keys and k not in known)
            }
            for each in misfits.values()
        ]

        def widens(last: int) -> bool:
            found = inference.guess_columns(records[: last + 1], self.sampled)
            return inference.settled_columns(inference.join_columns(self.current, found)) != before

        if not widens(len(records)):
            return None
        first = 0 if widens(0) else bisect_left(range(len(records)), True, key=widens)
        found = inference.guess_columns(records, self.sampled)
        gaps = inference.find_gaps(records, found)
        return list(misfits)[first], (
            inference.to_text(found),
            json.dumps([gaps.absent, gaps.null]),
        )

    def corrected(self, findings: Sequence[Finding]) -> tuple[Guess, Gaps]:
        """Also gives the keys that have turned out to be sometimes absent or null."""
        current, absent, null = self.current, set[KeyPath](), set[KeyPath]()
        for types, gaps in findings:
            found, (lacking, empty) = inference.from_text(types), json.loads(gaps)
            absent.update(map(tuple, lacking), inference.added_keys(current, found))
            absent.update(path for path in inference.added_keys(found, current) if len(path) > 1)
            null.update(map(tuple, empty))
            current = inference.join_columns(current, found)
            if self.takes_new_keys:
                check_columns(current, "a JSON input", RunError)
        return replace(self, current=current), Gaps(tuple(sorted(absent)), tuple(sorted(null)))

    def applied_to(self, schema: Schema) -> Schema:
        inferred = inference.settled_columns(self.current)
        return Schema.of({field.name: field.type for field in (*schema, *inferred)}.items())


STATED = Guess(NO_COLUMNS, NO_COLUMNS, takes_new_keys=False, is_partial=False)


def check_columns(found: Schema, input_: str, error: type[Error]) -> None:
    """Refuses keys that cannot all be columns."""
    if len(found.fields) > MOST_COLUMNS:
        message = f"the records of {input_} have more than {MOST_COLUMNS:,} different keys"
        raise error(message, "list the ones to read with AS")
    if "" in found.names:
        message = f"a record of {input_} has an empty key, and a column needs a name"
        raise error(message, "list the keys to read with AS")
