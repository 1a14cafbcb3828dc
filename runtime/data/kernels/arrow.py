"""Passes buffers between Polars and the kernels, by Arrow's PyCapsule interface, with no copy.

`Column` reads a series. `series` and `strings` make one out of `Memory` that a kernel has filled.
Nothing checks those buffers, so a kernel must lay them out as Arrow specifies.
"""

from collections.abc import Sequence
from typing import Any

import cython
import polars as pl
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.cpython.pycapsule import PyCapsule_GetPointer, PyCapsule_New
from cython.cimports.libc.stdlib import calloc, free, malloc, realloc
from cython.cimports.libc.string import memset, strdup
from cython.cimports.mrflow.runtime.data.kernels.primitives import (
    add_atomically,
    advise_huge_pages,
    bit_at,
    count_ones,
    keep_heap,
    load64,
)

if not cython.compiled:  # The compiler takes these from arrow.pxd.
    from cython.cimports.mrflow.runtime.data.kernels.arrow import (
        PADDING,
        ArrowArray,
        ArrowArrayStream,
        ArrowSchema,
    )

_NULLABLE = 2
_WIDTHS = {"c": 1, "s": 2, "e": 2, "i": 4, "f": 4, "l": 8, "g": 8, "tdd": 4, "_pl": 16, "d:": 16}


class Memory:
    """Bytes that a kernel fills and Polars may then keep. Python sees them as a writable buffer.

    A kernel may read or overwrite `PADDING` bytes past the end, and read as many before the start.
    Polars may drop a series on any thread, where waiting for Python's lock could deadlock, so the
    bytes have a reference count of their own, at the start of the padding before them.
    """

    def __cinit__(self, size: cython.Py_ssize_t = 0, zeroed: cython.bint = False) -> None:
        total: cython.size_t = size + 2 * PADDING
        block: cython.p_uchar = cython.cast(
            cython.p_uchar, calloc(total, 1) if zeroed else malloc(total)
        )
        if not block:
            raise MemoryError
        advise_huge_pages(block, total)
        cython.cast(cython.p_long, block)[0] = 1
        self.data: Any = block + PADDING
        self.size: Any = size

    def __init__(self, size: int = 0, zeroed: bool = False) -> None:
        """`__cinit__` has done the work."""

    def __dealloc__(self) -> None:
        _drop(self.data)

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.data, self.size, 0, flags)

    def view(self) -> memoryview:
        return memoryview(self)  # type: ignore[arg-type]

    @property
    def shared(self) -> bool:
        """Whether a series holds these bytes, which must then neither change nor move."""
        return bool(add_atomically(cython.cast(cython.p_long, self.data - PADDING), 0) > 1)

    def resize(self, size: cython.Py_ssize_t) -> cython.int:
        """Keeps the contents, but may move them: pointers and Python's views become invalid."""
        if self.shared:
            raise BufferError("memory that a series holds cannot be resized")
        block: cython.p_void = realloc(self.data - PADDING, size + 2 * PADDING)
        if not block:
            raise MemoryError
        self.data, self.size = cython.cast(cython.p_uchar, block) + PADDING, size
        return 0

    def reserve(self, size: cython.Py_ssize_t) -> cython.int:
        """Grows to at least this size, and by enough that repeated growth takes linear time."""
        return self.resize(max(size, self.size + self.size // 2)) if size > self.size else 0


def retain_memory(size: int) -> None:
    """Has this process keep about so much of the memory that it frees, for use again."""
    keep_heap(min(size, 1 << 30))


class Column:
    """The buffers of a series, which stay valid for as long as this object lives.

    `values` points at the first row: a value of `width` bytes, or a `View` if `is_text`. Booleans
    have width 0 and are bits, which like those of `validity` start at `offset`. `validity` is
    NULL if no row is null. What a null row holds is arbitrary. A nested series has no `values`.
    """

    def __init__(self, series: pl.Series) -> None:
        whole = series if series.n_chunks() == 1 else series.rechunk()
        capsule = whole.__arrow_c_stream__()
        stream: cython.pointer[ArrowArrayStream] = cython.cast(
            cython.pointer[ArrowArrayStream], PyCapsule_GetPointer(capsule, "arrow_array_stream")
        )
        self.schema: Any
        self.array: Any
        if stream.get_schema(stream, cython.address(self.schema)) or stream.get_next(
            stream, cython.address(self.array)
        ):
            raise RuntimeError(f"Polars could not export a series of {series.dtype}")
        layout = self.schema.format.decode()
        self.length: Any = self.array.length
        self.offset: Any = self.array.offset
        self.is_text: Any = layout in ("vu", "vz")
        self.is_float: Any = layout in ("f", "g")
        self.is_unsigned: Any = layout in ("I", "L")
        self.layout: Any = layout
        self.width: Any = 16 if self.is_text else _width(layout)
        if self.array.null_count and self.array.n_buffers:
            self.validity: Any = cython.cast(cython.p_uchar, self.array.buffers[0])
        if self.array.n_buffers > 1 and not self.array.n_children:
            values: cython.p_uchar = cython.cast(cython.p_uchar, self.array.buffers[1])
            self.values: Any = values + self.offset * self.width
            self.text_buffers: Any = cython.cast(cython.pp_const_uchar, self.array.buffers + 2)

    @property
    def address(self) -> int:
        """Of its first value."""
        return cython.cast(cython.size_t, self.values)

    def __dealloc__(self) -> None:
        if self.array.release:
            self.array.release(cython.address(self.array))
        if self.schema.release:
            self.schema.release(cython.address(self.schema))


def text_buffers(values: pl.Series) -> dict[int, int]:
    """The size of each buffer of text that a series keeps alive, by its address."""
    found: dict[int, int] = {}
    for chunk in values.get_chunks():
        column: Column = Column(chunk)
        _find_text(cython.address(column.array), cython.address(column.schema), found)
    return found


@cython.cfunc
def _find_text(
    array: cython.pointer[ArrowArray], schema: cython.pointer[ArrowSchema], found: Any
) -> None:
    number: cython.Py_ssize_t
    for number in range(2, array.n_buffers - 1 if schema.format[0] == ord("v") else 0):
        sizes: cython.p_longlong = cython.cast(
            cython.p_longlong, array.buffers[array.n_buffers - 1]
        )
        found[cython.cast(cython.size_t, array.buffers[number])] = sizes[number - 2]
    for number in range(array.n_children):
        _find_text(array.children[number], schema.children[number], found)


def _width(layout: str) -> int:
    """The bytes of a value, given Arrow's format string."""
    layout = layout.lower()
    known = _WIDTHS.get(layout) or _WIDTHS.get(layout[:3]) or _WIDTHS.get(layout[:2])
    return known or (8 if layout.startswith("t") else 0)


def series(
    layout: str,
    length: int,
    buffers: Sequence[Memory | None],
    children: Sequence[pl.Series] = (),
) -> pl.Series:
    """Makes a series that shares the buffers, the first of which is the validity or None.

    `layout` is Arrow's format string, such as "l" for longs or "+L" for lists with 64-bit offsets.
    A struct's fields take the names of `children`.
    """
    return pl.Series(_Export(layout, length, buffers, children))


def strings(
    length: int,
    validity: Memory | None,
    views: Memory,
    texts: Sequence[Memory],
    binary: bool = False,
) -> pl.Series:
    """Makes a series of views that point into `texts`. The view of a null must be all zeros."""
    sizes: Memory = Memory(8 * len(texts))
    text: Memory
    for number, text in enumerate(texts):
        cython.cast(cython.p_longlong, sizes.data)[number] = text.size
    return series("vz" if binary else "vu", length, (validity, views, *texts, sizes))


@cython.final
@cython.cclass
class _Export:
    """An array and its schema, until Polars moves them out."""

    exported: Column

    def __init__(
        self, layout: str, length: int, buffers: Sequence[Any], children: Sequence[pl.Series]
    ) -> None:
        self.exported = Column.__new__(Column)
        schema: cython.pointer[ArrowSchema] = cython.address(self.exported.schema)
        array: cython.pointer[ArrowArray] = cython.address(self.exported.array)
        array.release, schema.release = _release_array, _release_schema
        schema.format, schema.name, schema.flags = strdup(layout.encode()), "", _NULLABLE
        array.length = length
        array.buffers = cython.cast(cython.pp_const_void, _zeros(8 * len(buffers)))
        memory: Memory
        for memory in buffers:
            if memory is not None:
                add_atomically(cython.cast(cython.p_long, memory.data - PADDING), 1)
                array.buffers[array.n_buffers] = memory.data
            array.n_buffers += 1
        if array.n_buffers and array.buffers[0]:
            array.null_count = _count_zeros(cython.cast(cython.p_uchar, array.buffers[0]), length)
        array.children = cython.cast(
            cython.pointer[cython.pointer[ArrowArray]], _zeros(8 * len(children))
        )
        schema.children = cython.cast(
            cython.pointer[cython.pointer[ArrowSchema]], _zeros(8 * len(children))
        )
        for child in children:
            _adopt(array, schema, Column(child))

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return (
            PyCapsule_New(cython.address(self.exported.schema), "arrow_schema", cython.NULL),
            PyCapsule_New(cython.address(self.exported.array), "arrow_array", cython.NULL),
        )


@cython.cfunc
@cython.exceptval(-1)
def _adopt(
    array: cython.pointer[ArrowArray], schema: cython.pointer[ArrowSchema], child: Column
) -> cython.int:
    """Moves a column's array and schema under those of its parent."""
    number: cython.Py_ssize_t = array.n_children
    array.children[number] = cython.cast(
        cython.pointer[ArrowArray], _zeros(cython.sizeof(ArrowArray))
    )
    schema.children[number] = cython.cast(
        cython.pointer[ArrowSchema], _zeros(cython.sizeof(ArrowSchema))
    )
    array.children[number][0], schema.children[number][0] = child.array, child.schema
    child.array.release = cython.NULL
    child.schema.release = cython.NULL
    array.n_children = schema.n_children = number + 1
    return 0


@cython.cfunc
@cython.exceptval(check=True)
def _zeros(size: cython.size_t) -> cython.p_void:
    block: cython.p_void = malloc(size + 1)
    if not block:
        raise MemoryError
    return memset(block, 0, size)


@cython.cfunc
@cython.exceptval(check=False)
def _count_zeros(bits: cython.p_uchar, length: cython.Py_ssize_t) -> cython.Py_ssize_t:
    ones: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t
    for at in range(length // 64):
        ones += count_ones(load64(bits + 8 * at))
    for at in range(length & ~63, length):
        ones += bit_at(bits, at)
    return length - ones


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _drop(data: cython.p_uchar) -> cython.void:
    if data and not add_atomically(cython.cast(cython.p_long, data - PADDING), -1):
        free(data - PADDING)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _release_array(array: cython.pointer[ArrowArray]) -> cython.void:
    number: cython.Py_ssize_t
    for number in range(array.n_buffers):
        _drop(cython.cast(cython.p_uchar, array.buffers[number]))
    for number in range(array.n_children):
        if array.children[number].release:
            array.children[number].release(array.children[number])
        free(array.children[number])
    free(array.buffers)
    free(array.children)
    array.release = cython.NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _release_schema(schema: cython.pointer[ArrowSchema]) -> cython.void:
    number: cython.Py_ssize_t
    for number in range(schema.n_children):
        if schema.children[number].release:
            schema.children[number].release(schema.children[number])
        free(schema.children[number])
    free(schema.children)
    free(cython.cast(cython.p_void, schema.format))
    schema.release = cython.NULL
