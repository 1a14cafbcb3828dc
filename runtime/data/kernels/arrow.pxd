# The C view of arrow.py, and the structures of Arrow's C data interface.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from .primitives cimport LEADING_ONES, bit_at, load32, load64


cdef struct ArrowSchema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags
    int64_t n_children
    ArrowSchema **children
    ArrowSchema *dictionary
    void (*release)(ArrowSchema *) noexcept nogil
    void *private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void **buffers
    ArrowArray **children
    ArrowArray *dictionary
    void (*release)(ArrowArray *) noexcept nogil
    void *private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream *, ArrowSchema *) noexcept nogil
    int (*get_next)(ArrowArrayStream *, ArrowArray *) noexcept nogil
    const char *(*get_last_error)(ArrowArrayStream *) noexcept nogil
    void (*release)(ArrowArrayStream *) noexcept nogil
    void *private_data


# A string. Up to 12 bytes lie in the view itself, from `prefix` on, padded with zeros.
cdef struct View:
    uint32_t length
    uint32_t prefix
    uint32_t buffer
    uint32_t offset


ctypedef View *Views


cdef enum:
    INLINE_BYTES = 12
    PADDING = 64


@cython.final
cdef class Memory:
    cdef uint8_t *data
    cdef readonly Py_ssize_t size

    cpdef int resize(self, Py_ssize_t size) except -1
    cpdef int reserve(self, Py_ssize_t size) except -1


@cython.final
cdef class Column:
    cdef ArrowSchema schema
    cdef ArrowArray array
    cdef readonly Py_ssize_t length
    cdef Py_ssize_t offset
    cdef const uint8_t *validity
    cdef const uint8_t *values
    cdef const uint8_t **text_buffers
    cdef readonly Py_ssize_t width
    cdef readonly bint is_text
    cdef readonly bint is_float
    cdef readonly bint is_unsigned
    cdef readonly str layout


cdef inline bint is_valid(Column column, Py_ssize_t row) noexcept nogil:
    return column.validity == NULL or bit_at(column.validity, column.offset + row)


cdef inline int64_t integer_at(Column column, Py_ssize_t row) noexcept nogil:
    """Of a column of booleans, or of integers of 4 or 8 bytes."""
    if column.width == 8:
        return (<const int64_t *>column.values)[row]
    if column.width == 0:
        return bit_at(column.values, column.offset + row)
    if column.is_unsigned:
        return (<const uint32_t *>column.values)[row]
    return (<const int32_t *>column.values)[row]


cdef inline double float_at(Column column, Py_ssize_t row) noexcept nogil:
    """With one zero and one NaN, so that equal numbers have the same bits."""
    cdef double number = (
        (<const double *>column.values)[row] if column.width == 8
        else (<const float *>column.values)[row]
    )
    return NAN if number != number else number + 0.0


cdef inline const uint8_t *text_of(const View *view, const uint8_t **buffers) noexcept nogil:
    if view.length <= INLINE_BYTES:
        return <const uint8_t *>&view.prefix
    return buffers[view.buffer] + view.offset


cdef inline void set_view(
    View *view, const uint8_t *text, uint32_t length, uint32_t buffer, uint32_t offset
) noexcept nogil:
    """Reads 12 bytes from `text` whatever its length, which a Memory's padding allows."""
    cdef uint64_t rest
    view.length = length
    if length > INLINE_BYTES:
        view.prefix, view.buffer, view.offset = load32(text), buffer, offset
        return
    # The masks come from a table, since a branch on the length of a word is a coin toss.
    view.prefix = load32(text) & load32(LEADING_ONES + INLINE_BYTES - length)
    rest = load64(text + 4) & load64(LEADING_ONES + INLINE_BYTES - length + 4)
    view.buffer, view.offset = <uint32_t>rest, <uint32_t>(rest >> 32)
