"""A .proto file and the name of a message in; out, its class and the type of each of its fields."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from dataclasses import field
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from mrflow.runtime.core.errors import BindError, need
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.io.options import suggest

_PURPOSE = "protobuf()"


@frozen
class Definition:
    """It carries the compiled file, so a worker needs neither that nor the compiler."""

    name: str
    compiled: bytes = field(kw_only=True)

    @staticmethod
    def compile(proto: str, name: str) -> Definition:
        """Files that it imports are looked for beside it. `name` may leave out the package."""
        compiled = _compile(proto)
        known = [
            found
            for file in _file_set(compiled).file
            for found in _message_names(file.package, file.message_type)
        ]
        matches = [each for each in known if f".{each}".endswith(f".{name}")]
        if name in matches or len(matches) == 1:
            return Definition(name if name in matches else matches[0], compiled=compiled)
        last = [each.rpartition(".")[2] for each in known]
        problem = "has several messages called" if matches else "has no message"
        raise BindError(f"'{proto}' {problem} `{name}`", suggest(name, matches or last))

    @property
    def message(self) -> Any:
        return _message_class(self)


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_timestamp(field: Any) -> bool:
    return bool(field.message_type and field.message_type.full_name == "google.protobuf.Timestamp")


def _library(module: str) -> Any:
    return need(f"google.protobuf.{module}", "protobuf", _PURPOSE)


def _file_set(compiled: bytes) -> Any:
    return _library("descriptor_pb2").FileDescriptorSet.FromString(compiled)


@lru_cache(maxsize=16)
def _message_class(definition: Definition) -> Any:
    pool = _library("descriptor_pool").DescriptorPool()
    for file in _file_set(definition.compiled).file:
        pool.Add(file)
    return _library("message_factory").GetMessageClass(pool.FindMessageTypeByName(definition.name))


def _message_names(scope: str, messages: Any) -> list[str]:
    names = []
    for message in messages:
        name = f"{scope}.{message.name}".lstrip(".")
        names += [name, *_message_names(name, message.nested_type)]
    return names


def _compile(proto: str) -> bytes:
    if not os.path.isfile(proto):
        raise BindError(f"there is no file '{proto}'")
    if find_spec("grpc_tools") is None:
        need("grpc_tools", "protobuf", _PURPOSE)
    folder, name = os.path.split(os.path.abspath(proto))
    with tempfile.TemporaryDirectory() as scratch:
        out = os.path.join(scratch, "descriptors")
        # In a process of its own, since it writes its complaints straight to standard error.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        done = subprocess.run([*command, f"-o{out}", f"./{name}"], cwd=folder, capture_output=True)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            causes = [line for line in lines if "warning:" not in line.lower()]
            raise BindError(f"'{proto}' does not compile: {'; '.join(causes[:3])}")
        with open(out, "rb") as file:
            return file.read()
