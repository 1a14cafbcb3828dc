"""Checks that two processes would send each key to the same partition."""

import os
import sys
from collections.abc import Mapping
from functools import cache

import polars as pl
from xxhash import xxh3_64

from mrflow.runtime.core.errors import RunError
from mrflow.runtime.data.keys import hashed


@cache
def probe() -> dict[str, str]:
    """Polars promises equal hashes only within a version, and they have differed between CPUs."""
    frame = pl.DataFrame({"n": [-1, 1 << 40], "x": [0.5, None], "s": ["", "a key of some length"]})
    hashes = [hashed(frame, keys).to_list() for keys in (["n"], ["x"], ["s"], frame.columns)]
    return {
        "Python": "{}.{}".format(*sys.version_info),
        "Polars": pl.__version__,
        "the hash function": xxh3_64(repr(hashes).encode()).hexdigest(),
    }


@cache
def versions() -> dict[str, str]:
    """The probe and a digest of the runtime's code, which may change within one version number."""
    digest = xxh3_64()
    for folder, folders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                digest.update(file.read())
    return {**probe(), "mrflow": digest.hexdigest()}


def check_worker(worker: str, theirs: Mapping[str, str], ours: Mapping[str, str]) -> None:
    for what, value in ours.items():
        if theirs.get(what) != value:
            raise RunError(
                f"{worker} is refused: {what} is {theirs.get(what)} there, and {value} here",
                "workers must match the driver, or equal keys could reach different reducers",
            )
