"""`avro()`: frames in, a container file out. Polars encodes flat rows, and fastavro others."""

import io
import json
import zlib
from collections.abc import Callable
from hashlib import blake2b
from importlib import import_module
from typing import Any, BinaryIO, ClassVar

import polars as pl

from mrflow.runtime.core.errors import BindError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import Bag, Map, OpenTuple, Tuple, Type
from mrflow.runtime.fs.compression import zstd
from mrflow.runtime.io.avro.container import MARKER_SIZE, Block, Header, read_blocks
from mrflow.runtime.io.avro.schemas import avro_name, avro_schema, is_flat
from mrflow.runtime.io.dtypes import as_stored
from mrflow.runtime.io.outputs.storer import Stored, Storer, StreamStorer

_BLOCK_BYTES = 1 << 20
_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.compress(data, 1, wbits=-15),
    "bzip2": lambda data: import_module("bz2").compress(data),
    "xz": lambda data: import_module("lzma").compress(data, preset=3),
    "zstandard": lambda data: zstd().compress(data),
}
_OTHER_NAMES = {"uncompressed": "null", "gzip": "deflate", "zstd": "zstandard"}


def avro(stored: Stored, *, compression: str = "deflate") -> Storer:
    """Every field is a union with null."""
    if (codec := _OTHER_NAMES.get(compression, compression)) not in _CODECS:
        raise BindError(f"Avro has no compression '{compression}'", f"it has {', '.join(_CODECS)}")
    schema = avro_schema(stored.schema)
    if not is_flat(schema):
        need("fastavro", "avro", "Avro with nested values or decimals")
    text = json.dumps(schema)
    # Parts that are to be joined need one marker, also when a resumed run writes some of them.
    marker = blake2b(text.encode(), digest_size=MARKER_SIZE).digest()
    return Avro(stored.schema, Header(text, codec, marker))


def avrostorage(stored: Stored, name: str = "", options: str = "") -> Storer:
    """The schema always comes from the relation."""
    if "{" in name + options or "-schema" in options or "-examplefile" in options:
        hint = "it is made from the relation; name and cast the fields in a FOREACH"
        raise BindError("AvroStorage cannot be given a schema", hint)
    return avro(stored)


@frozen
class Avro(StreamStorer):
    container: Header
    extension: ClassVar[str] = ".avro"

    def keeps_order(self, type_: Type) -> bool:
        return True

    @property
    def header(self) -> bytes:
        return self.container.encoded()

    def encode(self, frame: pl.DataFrame, file: BinaryIO) -> None:
        schema, compress = self.container.parsed, _CODECS[self.container.codec]
        frame = as_stored(frame, self.schema)
        step = max(1, frame.height * _BLOCK_BYTES // max(1, int(frame.estimated_size())))
        for rows in frame.iter_slices(step):
            # Either library writes a whole file, of which we keep the records.
            encoded = io.BytesIO()
            if is_flat(schema):
                pl.DataFrame([s.to_physical() for s in rows]).rechunk().write_avro(encoded)
            else:
                records = map(_renamer(self.schema) or dict, rows.iter_rows(named=True))
                import_module("fastavro").writer(
                    encoded, schema, records, sync_interval=_BLOCK_BYTES
                )
            encoded.seek(0)
            for count, data in read_blocks(encoded, Header.read(encoded).marker):
                file.write(Block(count, compress(data)).encoded(self.container.marker))


def _renamer(type_: Type) -> Callable[[Any], Any] | None:
    """What gives the fields of a value their names in Avro; None if they have those already."""
    match type_:
        case Tuple():
            fields = [(f.name, avro_name(f.name), _renamer(f.type)) for f in type_]
            if all(old == new and inner is None for old, new, inner in fields):
                return None
            return lambda row: row and {n: f(row[o]) if f else row[o] for o, n, f in fields}
        case Bag() | OpenTuple() if element := _renamer(type_.element):
            return lambda items: items and list(map(element, items))
        case Map() if each := _renamer(type_.value):
            return lambda items: items and {key: each(value) for key, value in items.items()}
    return None
