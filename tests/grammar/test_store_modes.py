"""APPEND and OVERWRITE at the end of a STORE."""

import pytest

from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source


@pytest.mark.parametrize(
    ("clauses", "keys", "mode"),
    [
        ("", [], None),
        ("APPEND", [], "append"),
        ("USING csv overwrite", [], "overwrite"),
        ("PARTITIONED BY day OVERWRITE PARTITIONS", ["day"], "overwrite partitions"),
        ("PARTITIONED BY overwrite, partitions", ["overwrite", "partitions"], None),
        ("PARTITIONED BY append APPEND", ["append"], "append"),
    ],
)
def test_mode(clauses, keys, mode):
    (store,) = parse(Source(f"STORE append INTO 'out' {clauses};")).statements
    assert ([key.text for key in store.partitioned_by], store.mode) == (keys, mode)
