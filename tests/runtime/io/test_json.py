"""The JSON readers agree with Python's, on both of their paths and at every split size."""

import datetime as dt
import json
from decimal import Decimal as D
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mrflow.runtime.core import types as t
from mrflow.runtime.core.errors import BindError, RunError
from mrflow.runtime.core.thresholds import thresholds
from mrflow.runtime.data.bad_records import WrongGuess
from mrflow.runtime.io.json import reader, scanning
from tests.support.inputs import load, read
from tests.support.scripts import run, write

pytestmark = pytest.mark.usefixtures("folder")
generated = settings(
    max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def without_scanner(monkeypatch):
    def scan(lines, *rest, real=scanning.scan):
        return lines.is_null(), real(lines.clear(), *rest)[1]

    monkeypatch.setattr(scanning, "scan", scan)


@pytest.fixture(params=["python", "scanner"])
def parser(request, monkeypatch):
    if request.param == "python":
        without_scanner(monkeypatch)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def plain(value, type_=None):
    """As Python would decode it, without the keys whose value is null, as rows have none."""
    if type_ == t.JSON and value is not None:
        return plain(json.loads(value))
    if isinstance(value, dict):
        found = {k: plain(v, type_ and type_[k]) for k, v in value.items()}
        return {k: v for k, v in found.items() if v is not None}
    if isinstance(value, list):
        return [plain(item, type_ and type_.element) for item in value]
    return ("boolean", value) if isinstance(value, bool) else value


def records(source, size=1 << 30):
    reading = read(source, size)
    assert reading.bad == []
    return [
        plain(dict(zip(source.schema.names, row, strict=True)), source.schema)
        for row in reading.rows
    ]


KEYS = st.sampled_from(["a", "b", "é", '"', "*", "^a$", "a.b"])
SCALARS = [
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=4),
]
ANY = st.recursive(
    st.none() | st.one_of(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.just(""), inner, max_size=3)
    ),
    max_leaves=6,
)
# Strategies for values of one type, as most files have.
SHAPES = st.recursive(
    st.sampled_from([*SCALARS, ANY]),
    lambda inner: (
        inner.map(lambda shape: st.lists(st.none() | shape, max_size=3))
        | st.dictionaries(KEYS, inner, max_size=3).map(
            lambda d: st.fixed_dictionaries({}, optional=d)
        )
    ),
    max_leaves=4,
)
RECORDS = st.dictionaries(KEYS, SHAPES, min_size=1, max_size=3).flatmap(
    lambda shapes: st.lists(st.fixed_dictionaries({}, optional=shapes), min_size=1, max_size=6)
)


@generated
@given(RECORDS.filter(any), st.booleans(), st.sampled_from([1, 7, 50, 1000]))
def test_lines_agree_with_python(parser, written, ascii, size):
    text = "\n".join(json.dumps(each, ensure_ascii=ascii) for each in written)
    write({"in.jsonl": text})
    size = max(size, len(text) // 15)
    assert records(load("in.jsonl"), size) == plain(written)


@generated
@given(RECORDS.filter(any), st.sampled_from([None, 1]), st.booleans(), st.integers(1, 30))
def test_documents_agree_with_python(monkeypatch, written, indent, array, step):
    monkeypatch.setattr(thresholds, "json_read_bytes", step)
    texts = [json.dumps(each, indent=indent) for each in ([written] if array else written)]
    write({"in.json": "\n".join(texts)})
    assert records(load("in.json"), 16) == plain(written)


CLEAN = '{"n": 12, "s": "a\\u00e9", "t": {"x": [1.5, 2]}, "skipped": [{"k": true}, null]}'
DECLARED = {"n": t.LONG, "s": t.STRING, "t": t.Tuple.of([("x", t.Bag(t.DOUBLE))])}
EDITS = st.tuples(
    st.integers(0, len(CLEAN)), st.integers(0, 2), st.text('{}[]",:\\ 0.e-\t', max_size=2)
)


@settings(generated, max_examples=6)
@given(st.lists(EDITS, min_size=30, max_size=30))
@example([(at, 1, "") for at in range(len(CLEAN))])
def test_the_gate_changes_no_row_and_no_bad_record(monkeypatch, edits):
    damaged = [CLEAN[:at] + new + CLEAN[at + gone :] for at, gone, new in edits]
    write({"in.jsonl": "\n".join([CLEAN] * 70 + damaged)})
    scanned = read(load("in.jsonl", None, DECLARED))
    with pytest.MonkeyPatch.context() as patch:
        without_scanner(patch)
        plainly = read(load("in.jsonl", None, DECLARED))
    assert (scanned.rows, scanned.bad_lines) == (plainly.rows, plainly.bad_lines)


def test_clean_lines_are_not_parsed_by_python(monkeypatch):
    write({"in.jsonl": f"{CLEAN}\n" * 500 + "oops\n" + '{"s": "b", "n": 1}\n' * 500})
    monkeypatch.setattr(
        reader, "record", lambda text, real=reader.record: seen.append(text) or real(text)
    )
    seen = []
    reading = read(load("in.jsonl", None, DECLARED), places=True)
    assert reading.rows == [(12, "aé", {"x": [1.5, 2.0]})] * 500 + [(1, "b", None)] * 500
    assert (reading.bad_lines, reading.places[500]) == (
        [(501, "the line is not JSON")],
        ("in.jsonl", 502),
    )
    assert len(seen) < 200


def test_types_are_inferred():
    write({"in.jsonl": lines(
        {"n": 1, "x": 1, "id": 2**63, "mixed": 1, "o": {"a": [1]}, "e": {}, "null": None},
        {"x": 2.5, "mixed": "1", "o": {"b": True}, "wide": {f"k{n}": n for n in range(300)}},
    )})  # fmt: skip
    assert str(load("in.jsonl").schema) == (
        "(n: long, x: double, id: biginteger, mixed: json, o: (a: {(value: long)}, b: boolean),"
        " e: json, null: string, wide: json)"
    )


def test_a_load_and_a_store_give_the_documents_back(parser):
    text = '{"a":[{"b":1},{"b":null}],"m":1.50,"s":"é\\n","big":12345678901234567890}\n'
    text += '{"a":[],"m":{"k":["x",1e2]},"s":null,"big":1}\n'
    write({"in.jsonl": text})
    run("a = LOAD 'in.jsonl'; STORE a INTO 'out.jsonl';")
    assert Path("out.jsonl").read_text() == text


def test_ragged_documents_come_back_without_added_nulls():
    written = [
        {"c": ["x,", ":null", None]},
        {"a": {"q": 1}, "c": []},
        {"a": {"p": '"k":null'}, "b": 1},
        {},
    ]
    write({"in.jsonl": lines(*written)})
    run("a = LOAD 'in.jsonl'; STORE a INTO 'out.json' USING json(nulls=false);")
    assert json.loads(Path("out.json").read_text()) == written


def late(record, monkeypatch):
    monkeypatch.setattr(thresholds, "json_sample_bytes", 1000)
    usual = {"n": 1, "x": 0.5, "s": "a", "o": {"k": 1}}
    write({"in.jsonl": lines(*[usual] * 20, usual | record, *[usual] * 280)})
    return load("in.jsonl")


@pytest.mark.parametrize(
    ("record", "key"), [({"new": 1}, "new"), ({"o": {"k": 1, "new": None}}, "o.new")]
)
def test_a_key_that_inference_missed_is_reported(parser, monkeypatch, record, key):
    with pytest.raises(WrongGuess, match=f"in.jsonl, line 21: the key `{key}` is new"):
        read(late(record, monkeypatch), 3000)


@pytest.mark.parametrize("record", [{"n": "1"}, {"s": 1}, {"o": 1}, {"o": {"k": True}}])
def test_a_type_that_changes_late_is_never_misread(parser, monkeypatch, record):
    reading = read(late(record, monkeypatch))
    assert [line for line, _ in reading.bad_lines] == [21]
    assert f"AS ({next(iter(record))}: " in reading.bad[0].hint
    assert read(load("in.jsonl"), columns=[]).bad == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"n": 1', "the line is not JSON"),
        (b'{"n": 1} {"n": 2}', "the line is not JSON"),
        (b'{"n": 1,}', "the line is not JSON"),
        (b"[1]", "the record is not a JSON object"),
        (b"null", "the record is not a JSON object"),
        (b'{"n": 1, "s": "\\ud800"}', "a string is not valid Unicode"),
        (b'{"n": 1, "s": "\xff"}', "the text is not valid in its encoding"),
        (b'{"n": 9223372036854775808}', "`n` is not a long"),
        (b'{"s": ' + b"[" * 101 + b"]" * 101 + b"}", "the JSON is nested more than 100 deep"),
        (b"[" * 100_000, "the JSON is nested more than 100 deep"),
    ],
    ids=lambda value: value[:20] if isinstance(value, bytes) else "",
)
def test_bad_lines(parser, line, cause):
    write({"in.jsonl": b'\xef\xbb\xbf{"n": 1, "s": ""}\r\n\n' + line + b'\n \n{"n": 2}'})
    reading = read(load("in.jsonl", None, {"n": t.LONG}))
    assert (reading.rows, reading.bad_lines) == ([(1,), (2,)], [(3, cause)])


def test_the_last_of_a_repeated_key_counts(parser):
    write({"in.jsonl": '{"a": 1, "b": 2}\n{"a": 1, "b": 2, "a": 3}\n{"a": 1, "a": 4}\n'})
    assert read(load("in.jsonl")).rows == [(1, 2), (3, 2), (4, None)]


def test_stated_types_convert(parser):
    write({"in.jsonl": '{"d": "2024-02-29", "m": 0.10, "n": 7, "s": "x", "tags": ["a"], "z": 0}\n'
        '{"d": null, "m": 12345678901234567.89, "n": "8", "s": [1.0], "tags": [{"tag": "b"}]}\n'
        '{"d": "2023-02-29"}\n'})  # fmt: skip
    declared = {
        "d": t.DATE,
        "m": t.Decimal(20, 2),
        "n": t.LONG,
        "s": t.STRING,
        "tags": t.Bag(t.STRING, "tag"),
    }
    reading = read(load("in.jsonl", None, declared))
    assert reading.rows == [
        (dt.date(2024, 2, 29), D("0.10"), 7, "x", ["a"]),
        (None, D("12345678901234567.89"), 8, "[1.0]", ["b"]),
    ]
    assert reading.bad_lines == [(3, "`d` is not a date")]


def test_a_misspelt_key_is_refused_or_warned_of():
    write({"in.jsonl": lines({"name": "a"})})
    with pytest.raises(BindError, match="did you mean `name`"):
        load("in.jsonl", None, {"nmae": None})
    assert "`nmae`" in next(iter(read(load("in.jsonl", None, {"nmae": t.STRING})).tally.warnings))


def test_a_document_names_the_line_of_a_fault():
    write(
        {
            "in.json": '[\n {"n": 1},\n 2,\n {"n":\n  "x"},\n {"n": 3}\n]',
            "broken.json": '[\n{"n": 1}\n{"n": 2}]',
        }
    )
    reading = read(load("in.json", None, {"n": t.LONG}), places=True)
    assert (reading.rows, reading.places) == ([(1,), (3,)], [("in.json", 2), ("in.json", 6)])
    assert [line for line, _ in reading.bad_lines] == [3, 4]
    with pytest.raises(RunError, match=r"broken\.json is not JSON, at line 3"):
        read(load("broken.json", None, {"n": t.LONG}))


def test_an_open_string_in_a_document_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(thresholds, "max_record", 1 << 20)
    write({"in.json": '[{"s": "' + "x" * (3 << 20)})
    with pytest.raises(RunError, match="a record of more than 1 MB, from line 1"):
        read(load("in.json", None, {"s": t.STRING}))


def test_lines_in_a_json_file_are_still_split():
    write({"in.json": lines(*({"n": n} for n in range(20)))})
    source = load("in.json")
    assert source.can_cut() and read(source, 30).rows == [(n,) for n in range(20)]


def test_pig_reads_by_position_and_nulls_the_rest_of_a_bad_line():
    write(
        {
            "in": '{"x": 1, "y": {"p": "a"}, "z": {"k": 2}}\n'
            '{"x": 2, "y": 5, "z": {}}\n{"x": 3, "y": {"p\n'
        }
    )
    declared = {"a": t.INT32, "b": t.Tuple.of([("c", t.STRING)]), "m": t.Map(t.UNTYPED)}
    reading = read(load("in", "JsonLoader", declared, pig=True))
    assert reading.rows == [(1, {"c": "a"}, {"k": "2"}), (2, None, None), (3, None, None)]
    assert reading.tally.warnings.total() == 2


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999", "9" * 400])
def test_a_number_that_no_double_holds_hides_no_other_member(number):
    write({"t.jsonl": f'{{"j": {{"a": [{number}], "b": 1}}}}\n{{"j": {{"a": 2}}}}\n'})
    script = "t = LOAD 't.jsonl' AS (j: json); r = FOREACH t GENERATE j#'a'#0, j#'b', j#'c';"
    assert run(script, outputs=["r"])["r"].rows() == [(number, "1", None), (None, None, None)]
