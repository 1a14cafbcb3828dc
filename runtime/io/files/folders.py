"""Files in, and out the columns that their `key=value` folders spell."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

import polars as pl

from mrflow.runtime.core import types
from mrflow.runtime.core.errors import RunError
from mrflow.runtime.core.types import DATE, LONG, STRING, Decimal, Scalar, Schema, Type
from mrflow.runtime.expressions.scope import evaluate
from mrflow.runtime.expressions.tree import Expr, all_of, conjuncts
from mrflow.runtime.fs import manifest, storage
from mrflow.runtime.fs.file import File
from mrflow.runtime.io.values import Column, convert

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_SCALARS = {each.name: each for each in vars(types).values() if type(each) is Scalar}
_SHAPES = ((LONG, r"0|-?[1-9][0-9]{0,17}"), (DATE, r"[0-9]{4}-[0-9]{2}-[0-9]{2}"))


def keys_of(file: File) -> dict[str, str | None]:
    """From the folders below the one that the script named."""
    below = file.path[file.root :].rpartition("/")[0]
    if "=" not in below:
        return {}
    pairs = (folder.partition("=") for folder in below.split("/"))
    return {
        unquote(key): None if value == NULL_FOLDER else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def infer_keys(files: Iterable[File], folder: str) -> Schema:
    """Their types are those that the folder was stored with, or else those that the names fit."""
    values: dict[str, set[str | None]] = {}
    for file in files:
        for key, value in keys_of(file).items():
            values.setdefault(key, set()).add(value)
    stored = manifest.key_types(folder) if values and _is_folder(folder) else {}
    return Schema.of((key, _type_of(seen, stored.get(key, ""))) for key, seen in values.items())


def _is_folder(path: str) -> bool:
    return not re.search("[*?{,]", path) and bool((entry := storage.stat(path)) and entry.is_folder)


def _type_of(values: set[str | None], stored: str) -> Type:
    if digits := re.fullmatch(r"decimal\((\d+),(\d+)\)", stored):
        return Decimal(int(digits[1]), int(digits[2]))
    if stored in _SCALARS:
        return _SCALARS[stored]
    texts = [value for value in values if value is not None]
    for type_, shape in _SHAPES:
        fits = texts and all(re.fullmatch(shape, text) for text in texts)
        if fits and convert(pl.Series(texts), Column("", type_))[1] is None:
            return type_
    return STRING


def key_columns(files: Sequence[File], keys: Schema) -> pl.DataFrame:
    """A row for each file."""
    found = [keys_of(file) for file in files]
    columns = []
    for key in keys:
        for file, own in zip(files, found, strict=True):
            if key.name not in own:
                raise RunError(f"{file.name} is not in a `{key.name}=` folder, as other files are")
        text = pl.Series(key.name, [own[key.name] for own in found], pl.String)
        value, failed = convert(text, Column(key.name, key.type))
        if failed is not None:
            name = files[failed.arg_true()[0]].name
            raise RunError(f"the `{key.name}=` folder of {name} does not name a {key.type}")
        columns.append(value)
    return pl.DataFrame(columns)


def confined(predicate: Expr | None, names: set[str]) -> Expr | None:
    """What a predicate demands of these columns alone."""
    parts = () if predicate is None else conjuncts(predicate)
    kept = tuple(part for part in parts if part.movable and part.columns <= names)
    return all_of(kept) if kept else None


def prune(files: list[File], keys: Schema, path: str | None, predicate: Expr) -> list[File]:
    """Those whose folders and names do not already make it false. `path` is the column of names."""
    test = confined(predicate, {*keys.names, *filter(None, [path])})
    if test is None or not files or not test.columns:
        return files
    columns = key_columns(files, keys).get_columns()
    columns += [pl.Series(path, [file.name for file in files])] if path else []
    kept = evaluate(pl.DataFrame(columns), {"kept": test}).frame["kept"]
    return [file for file, keep in zip(files, kept, strict=True) if keep]
