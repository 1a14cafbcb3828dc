"""Checks that two processes would compute alike, and can read each other's files."""

import os
import sys
from collections.abc import Mapping
from functools import cache

import polars as pl
from xxhash import xxh3_64

from mrflow.runtime.core.errors import RunError


@cache
def probe() -> dict[str, str]:
    return {"Python": "{}.{}".format(*sys.version_info), "Polars": pl.__version__}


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
                "workers must match the driver, or they could not read its plans",
            )
