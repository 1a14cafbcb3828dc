# The C view of hashing.py.

cimport cython

from .arrow cimport Memory
from .primitives cimport Size, Words, u64

cdef enum:
    BLOCK = 256


@cython.final
cdef class KeyBlock:
    cdef list columns
    cdef Size length
    cdef Size value_words  # Of a row, before those of its null bits.
    cdef Size stride
    cdef bint has_nulls
    cdef bint has_long_text  # Among the rows that were loaded last.
    cdef Words words
    cdef Words hashes
    cdef Memory _memory

    cdef void load(self, Size start, Size count) noexcept
    cdef void hash(self, Size count, u64 seed) noexcept
