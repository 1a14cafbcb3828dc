# Operations on bits and words that compile to a few instructions each.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

ctypedef Py_ssize_t Size
ctypedef uint8_t u8
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64
ctypedef uint8_t *Bytes
ctypedef uint32_t *Ids
ctypedef uint64_t *Words
ctypedef int64_t *Longs
ctypedef double *Doubles

cdef extern from "primitives.h" nogil:
    ctypedef long long i128 "__int128"
    const uint8_t *LEADING_ONES  # Twelve bytes of ones, and then twelve of zeros.

    # One bit for each of the 64 bytes from `bytes`, the first byte in the lowest bit.
    uint64_t equal_mask(const uint8_t *bytes, uint8_t byte)
    uint64_t at_most_mask(const uint8_t *bytes, uint8_t byte)

    # Words at any alignment.
    uint64_t load64(const void *bytes)
    uint32_t load32(const void *bytes)
    void store64(void *bytes, uint64_t word)
    i128 load128(const void *bytes)
    void store128(void *bytes, i128 number)
    uint64_t bits_of(double number)

    # The upper half of the 128-bit product, and its two halves joined by xor.
    uint64_t high_product(uint64_t a, uint64_t b)
    uint64_t folded_product(uint64_t a, uint64_t b)

    # Eight digits at a time.
    uint64_t digit_values(uint64_t text)
    uint64_t non_digits(uint64_t values)
    uint64_t number_of(uint64_t values, size_t count)

    # It reads up to eight bytes past the last group.
    void unpack_bits(const uint8_t *bytes, uint32_t *out, size_t groups, int width)

    int trailing_zeros "__builtin_ctzll"(uint64_t nonzero)
    int leading_zeros "__builtin_clzll"(uint64_t nonzero)
    int count_ones "__builtin_popcountll"(uint64_t word)
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word)
    void prefetch(const void *address)
    long add_atomically "__sync_add_and_fetch"(long *counter, long change)
    void advise_huge_pages(void *start, size_t size)
    void keep_heap(int size)


cdef inline bint bit_at(const uint8_t *bits, Py_ssize_t index) noexcept nogil:
    return bits[index >> 3] >> (index & 7) & 1


cdef inline void set_bit(uint8_t *bits, Py_ssize_t index) noexcept nogil:
    bits[index >> 3] |= 1 << (index & 7)


cdef inline void clear_bit(uint8_t *bits, Py_ssize_t index) noexcept nogil:
    bits[index >> 3] &= ~(1 << (index & 7))
