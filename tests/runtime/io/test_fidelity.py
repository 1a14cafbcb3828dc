"""Through whole scripts: what is loaded and stored is unchanged, or a message says why not."""

import json
from pathlib import Path

import pytest

import mrflow
from tests.support.scripts import rows, run, run_cli, write

pytestmark = pytest.mark.usefixtures("folder")
RAGGED = [
    {"id": 1, "gone": None, "user": {"name": "a"}, "items": [{"n": 1}, {"m": 2}, None, {}]},
    {"id": 2, "gone": 5, "user": {"age": 3}, "any": {"k": None}},
    {"gone": None, "user": {}, "any": 7},
]


def stored(documents, using="", target="out.jsonl", between=""):
    write({"in.jsonl": "".join(json.dumps(each) + "\n" for each in documents)})
    warnings = run(f"a = LOAD 'in.jsonl'; {between} STORE a INTO '{target}' {using};").warnings
    text = Path(target).read_text()
    found = json.loads(text) if target == "out.json" else list(map(json.loads, text.splitlines()))
    return found, str(warnings or "")


@pytest.mark.parametrize("target", ["out.jsonl", "out.json"])
def test_ragged_documents_are_stored_as_they_came(target):
    assert stored(RAGGED, target=target) == (RAGGED, "")


def test_missing_keys_stay_missing_after_a_shuffle():
    found, _ = stored(RAGGED, between="a = ORDER (FILTER a BY id > 0) BY id DESC;")
    assert found == RAGGED[1::-1]


@pytest.mark.parametrize(
    ("using", "expected", "warns"),
    [
        ("", [{"k": 1}, {"k": None}, {"k": None}], True),
        ("USING jsonl(nulls=true)", [{"k": 1}, {"k": None}, {"k": None}], False),
        ("USING jsonl(nulls=false)", [{"k": 1}, {}, {}], False),
    ],
)
@pytest.mark.filterwarnings("ignore::mrflow.ScriptWarning")
def test_a_key_that_is_both_null_and_missing(using, expected, warns):
    found, warnings = stored([{"k": 1}, {"k": None}, {}], using)
    assert (found, "nulls=false" in warnings) == (expected, warns)


def test_leaving_nulls_out_does_not_reach_into_a_json_value():
    assert stored(RAGGED, "USING jsonl(nulls=false)")[0][1] == RAGGED[1]


def test_joined_json_files_and_a_number_past_the_doubles():
    write({"in.jsonl": '\ufeff{"x":1.5}\n\ufeff{"x":1e400}\n'})
    assert rows("a = LOAD 'in.jsonl';") == [("1.5",), ("1e400",)]


@pytest.mark.parametrize("size", ["8B", "1MB"])
def test_a_file_that_quotes_every_field_gives_the_rows_of_the_plain_one(size):
    write({"d/1.csv": '"a","b"\r\n"x",""\r\n"",""\r\n"","y"\r\n', "d/2.csv": '"a","b"\r\n"",\r\n'})
    script = "a = LOAD 'd' USING csv(skip_empty=true);"
    assert rows(script, split_size=size) == [("x", None), (None, "y"), ("", None)]


def test_quotes_that_are_all_needed_keep_the_empty_string():
    write({"t.csv": 'a,b\n"x,y",""\n', "u.csv": '"a","b"\n"x",""\n'})
    assert rows("a = LOAD 't.csv';") == [("x,y", "")]
    assert rows("a = LOAD 'u.csv' USING csv(null='NULL');") == [("x", "")]


def test_bytes_come_back_from_the_name_of_a_folder():
    script = "STORE t INTO 'out' PARTITIONED BY k; a = LOAD 'out';"
    assert rows(script, inputs={"t": [{"n": 1, "k": b"\xff\xfe/"}]}) == [(1, b"\xff\xfe/")]


@pytest.mark.parametrize(
    "using",
    [
        "csv(';', excel=true)",
        "tsv(compression='gzip')",
        "jsonl(nulls=false)",
        "parquet(compression='zstd', row_group_size=1)",
    ],
)
def test_a_script_loads_what_it_stored_with_options_for_writing(using):
    script = f"STORE t INTO 'out' USING {using}; a = LOAD 'out';"
    assert rows(script, inputs={"t": [{"n": 1, "s": "x"}]}) == [(1, "x")]


def test_a_key_of_folders_may_look_like_a_pattern():
    write({"d/^a$=1/t.csv": "n\n1\n", "d/^a$=2/t.csv": "n\n3\n"})
    assert rows("a = LOAD 'd';") == [(1, 1), (3, 2)]


def test_a_folder_that_only_looks_like_a_date_is_text():
    write({"d/code=1234-56-78/t.csv": "n\n1\n"})
    assert rows("a = LOAD 'd';") == [(1, "1234-56-78")]


@pytest.mark.parametrize("name", ["t.txt", "t.jsonl"])
def test_lines_keep_their_numbers_around_those_that_are_not_text(name):
    write({name: b'\xff\n{"n":1}\r\n\xfe\r\n\xfd\n[]\n{"n":2}\n\xfc'})
    run(f"a = LOAD '{name}'; STORE a INTO 'out.csv';", max_bad_records=9, bad_records="bad")
    kept = [json.loads(line) for line in Path("bad").read_text().splitlines()]
    found = sorted((each["line"], each["record"]) for each in kept)
    not_an_object = [(5, "[]")] * (name == "t.jsonl")
    assert found == [(1, r"\xff"), (3, r"\xfe"), (4, r"\xfd"), *not_an_object, (7, r"\xfc")]


@pytest.mark.parametrize(
    ("name", "text", "target", "warning"),
    [
        ("t.csv", "a,b\nx,y\na,b\n", "'o.csv'", "repeat its header"),
        ("t.csv", "a\n13/01/2024\n01/14/2024\n", "'o.csv'", "date_format="),
        ("t.tsv", "a;b\nx;y\n", "'o.csv'", "delimiter=';'"),
        ("t.csv", 'a\n"x\ny"\n', "'o.txt'", "several lines"),
        ("t.csv", "a,b\nNA,x\n", "'o.csv' USING csv(null='NA')", "stored as 'NA'"),
        ("t.csv", "a,b\n-1,x\n", "'o.csv' USING csv(null='-1')", "stored as '-1'"),
    ],
)
def test_what_may_be_a_change_is_warned_of(name, text, target, warning):
    write({name: text})
    code, _, errors = run_cli("run", "-c", f"STORE (LOAD '{name}') INTO {target};")
    assert (code, warning in errors) == (0, True)


@pytest.mark.parametrize(
    ("files", "path", "advice"),
    [
        ({"t.csv": "a,b\n1,2,\n"}, "t.csv", "header=false and skip=1"),
        ({"t.csv": 'a, b\n1, "x, y"\n'}, "t.csv", "no space"),
        ({"t.csv": "# by x, y\n# z\na,b\n1,2\n"}, "t.csv", "skip="),
        ({"t.jsonl": '[{"a":1},\n{"a":2}\n]'}, "t.jsonl", r"USING json\(\)"),
        ({"t.jsonl": '{"a":1}\n'.encode("utf-16")}, "t.jsonl", "encoding='utf-16'"),
        ({"t.txt": "a\n".encode("utf-16")}, "t.txt", "encoding='utf-16'"),
        ({"d/1.csv": "a;b\n1,5;x\n", "d/2.csv": "a,b\n1.234,y\n"}, "d", "load them apart"),
        ({"t.xlsx": "PK"}, "t.xlsx", "cannot be read as a workbook"),
        ({"d/t.csv": "a\n", "d/Thumbs.db": "x"}, "d", r"Thumbs\.db"),
    ],
)
def test_a_refusal_says_what_to_do(files, path, advice):
    write(files)
    with pytest.raises(mrflow.Error, match=advice):
        rows(f"a = LOAD '{path}';")
