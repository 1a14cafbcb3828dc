"""Any bytes give rows or a clear error. `MRFLOW_FUZZ=N` tries N mutations of each file."""

import io
import os
import random
import warnings

import fastavro
import polars as pl
import pyarrow.parquet as pq
import pytest

import mrflow
from tests.support.scripts import write

TRIES = int(os.environ.get("MRFLOW_FUZZ", 40))
FRAME = pl.DataFrame(
    {"n": [1, None, -3] * 9, "x": [0.5, 1e9, None] * 9, "s": ['a,"b"\n', "é" * 20, None] * 9}
)
NESTED = FRAME.with_columns(o=pl.struct("n", "s"), items=pl.concat_list("x", "x"))
MARKS = [
    *(bytes([mark]) for mark in b'",\n\r\\{}[]:-0\0\x7f\x80\xff'),
    b"\xff" * 9,
    b"\\u",
    b"1e999",
]


def written(write_to):
    write_to(file := io.BytesIO())
    return file.getvalue()


def nested_avro(file):
    fields = [{"name": "xs", "type": {"type": "array", "items": ["null", "string"]}}]
    schema = {"type": "record", "name": "R", "fields": fields}
    fastavro.writer(file, schema, [{"xs": ["a", None]}] * 20, sync_marker=bytes(16))


def flat_parquet(file, codec, version, dictionary):
    """Mostly pages, so that most damage falls on them and not on the footer."""
    table = pl.concat([FRAME] * 9).with_columns(d=pl.col.n.cast(pl.Decimal(20, 1))).to_arrow()
    options = {"use_dictionary": dictionary, "compression": codec, "data_page_version": version}
    pages = {"data_page_size": 1, "write_batch_size": 30, "write_statistics": False}
    pq.write_table(table, file, store_schema=False, **options, **pages)


FILES = {
    "a.csv": written(FRAME.write_csv),
    "a.txt": written(FRAME.write_csv),
    "a.jsonl": written(NESTED.write_ndjson),
    "a.json": written(NESTED.write_json),
    "a.parquet": written(lambda file: NESTED.write_parquet(file, compression="uncompressed")),
    "coded.parquet": written(lambda file: flat_parquet(file, "none", "1.0", True)),
    "plain.parquet": written(lambda file: flat_parquet(file, "none", "2.0", False)),
    "packed.parquet": written(lambda file: flat_parquet(file, "snappy", "2.0", True)),
    "a.avro": written(lambda file: FRAME.write_avro(file, name="R")),
    "nested.avro": written(nested_avro),
}


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(len(data) or 1)
        match chance.randrange(6):
            case 0 | 1:
                data[at : at + 1] = chance.randbytes(1)
            case 2 | 3:
                data[at : at + chance.randrange(2)] = chance.choice(MARKS)
            case 4:
                data[at:at] = data[chance.randrange(len(data) or 1) :][:30]
            case 5:
                del data[at : at + chance.choice([1, 10, len(data)])]
    return bytes(data)


@pytest.mark.parametrize("name", FILES)
def test_mutated_files(name, folder, capfd):
    for seed in range(TRIES):
        chance = random.Random(f"{name} {seed}")
        write({name: mutated(FILES[name], chance)})
        options = {
            "max_bad_records": chance.choice([0, 1000]),
            "split_size": chance.choice([99, 10**6]),
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                mrflow.query(f"a = LOAD '{name}';", workers=0, **options)
        except mrflow.Error as error:
            assert "Traceback" not in str(error), f"seed {seed}"
            if name.endswith((".parquet", ".avro")):
                capfd.readouterr()  # Polars decodes their values, and may print why it gave up.
        assert "panicked" not in capfd.readouterr().err, f"seed {seed}"
