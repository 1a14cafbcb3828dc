/* The few operations that need the processor's own instructions. primitives.pxd declares them. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "mrflow's kernels need a little-endian processor"
#endif

#if defined(__SSE2__) && !defined(MRFLOW_PORTABLE)
#include <emmintrin.h>

#define MRFLOW_MASK(COMPARE) \
    const __m128i wanted = _mm_set1_epi8((char)byte); \
    uint64_t mask = 0; \
    for (int part = 0; part < 4; part++) { \
        const __m128i some = _mm_loadu_si128((const __m128i *)bytes + part); \
        mask |= (uint64_t)(uint16_t)_mm_movemask_epi8(COMPARE) << (16 * part); \
    } \
    return mask;

static inline uint64_t equal_mask(const uint8_t *bytes, uint8_t byte) {
    MRFLOW_MASK(_mm_cmpeq_epi8(some, wanted))
}
static inline uint64_t at_most_mask(const uint8_t *bytes, uint8_t byte) {
    MRFLOW_MASK(_mm_cmpeq_epi8(_mm_min_epu8(some, wanted), some))
}

#else
/* The compiler's own vector types, which become NEON instructions on ARM. */
typedef uint8_t mrflow_bytes __attribute__((vector_size(16)));
typedef uint64_t mrflow_words __attribute__((vector_size(16)));

/* The multiplication gathers the top bits of a word's eight bytes in its highest byte. */
#define MRFLOW_MASK(COMPARE) \
    uint64_t mask = 0; \
    for (int part = 0; part < 4; part++) { \
        mrflow_bytes some; \
        memcpy(&some, bytes + 16 * part, 16); \
        const mrflow_words hits = (mrflow_words)(COMPARE) & 0x8080808080808080u; \
        mask |= (hits[0] * 0x2040810204081u >> 56) << (16 * part); \
        mask |= (hits[1] * 0x2040810204081u >> 56) << (16 * part + 8); \
    } \
    return mask;

static inline uint64_t equal_mask(const uint8_t *bytes, uint8_t byte) { MRFLOW_MASK(some == byte) }
static inline uint64_t at_most_mask(const uint8_t *bytes, uint8_t byte) { MRFLOW_MASK(some <= byte) }
#endif

static const uint8_t LEADING_ONES[24] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};

static inline uint64_t load64(const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, 8);
    return word;
}

static inline uint32_t load32(const void *bytes) {
    uint32_t word;
    memcpy(&word, bytes, 4);
    return word;
}

static inline void store64(void *bytes, uint64_t word) { memcpy(bytes, &word, 8); }

static inline __int128 load128(const void *bytes) {
    __int128 number;
    memcpy(&number, bytes, 16);
    return number;
}

static inline void store128(void *bytes, __int128 number) { memcpy(bytes, &number, 16); }

/* Into the second cache, which can wait for twice as many lines at once as the first. The empty
   instruction stops GCC from deleting a loop that does nothing else. */
static inline void prefetch(const void *address) {
    __builtin_prefetch(address, 0, 2);
    __asm__ volatile("");
}

static inline uint64_t bits_of(double number) { return load64(&number); }

static inline uint64_t high_product(uint64_t a, uint64_t b) { return (__uint128_t)a * b >> 64; }

static inline uint64_t folded_product(uint64_t a, uint64_t b) {
    const __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Of eight characters, the first in the lowest byte: the value of each, if it is a digit. */
static inline uint64_t digit_values(uint64_t text) { return text ^ 0x3030303030303030u; }

/* The top bit of each such byte that is no digit, and perhaps of those after one that is not ASCII. */
static inline uint64_t non_digits(uint64_t values) {
    return ((values + 0x7676767676767676u) | values) & 0x8080808080808080u;
}

/* The number that the first `count` of them spell. Each step joins neighbouring groups of digits. */
static inline uint64_t number_of(uint64_t values, size_t count) {
    uint64_t word = values << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFu;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFu;
    return (word * 10000 + (word >> 32)) & 0xFFFFFFFFu;
}

/* Groups of eight numbers of `width` bits each. Each width gets a loop with constant shifts. */
#define MRFLOW_UNPACK(WIDTH) \
    case WIDTH: \
        for (; groups--; bytes += WIDTH, out += 8) \
            _Pragma("GCC unroll 8") for (int bit = 0, at = 0; at < 8; at++, bit += WIDTH) \
                out[at] = load64(bytes + bit / 8) >> bit % 8 & (((uint64_t)1 << WIDTH) - 1); \
        return;
#define MRFLOW_UNPACK_4(W) \
    MRFLOW_UNPACK((W)) MRFLOW_UNPACK((W + 1)) MRFLOW_UNPACK((W + 2)) MRFLOW_UNPACK((W + 3))
#define MRFLOW_UNPACK_16(W) \
    MRFLOW_UNPACK_4(W) MRFLOW_UNPACK_4(W + 4) MRFLOW_UNPACK_4(W + 8) MRFLOW_UNPACK_4(W + 12)

static inline void unpack_bits(const uint8_t *bytes, uint32_t *out, size_t groups, int width) {
    switch (width) { MRFLOW_UNPACK_16(0) MRFLOW_UNPACK_16(16) MRFLOW_UNPACK(32) }
}

#include <sys/mman.h>

/* A large table is probed at random, and small pages would make most probes miss the TLB. */
static inline void advise_huge_pages(void *start, size_t size) {
#ifdef MADV_HUGEPAGE
    const uintptr_t first = ((uintptr_t)start + 4095) & ~(uintptr_t)4095;
    if (size >= (4 << 20)) madvise((void *)first, (size - 4096) & ~(size_t)4095, MADV_HUGEPAGE);
#endif
}

#ifdef __GLIBC__
#include <malloc.h>
#endif

/* Has glibc serve even large blocks from a heap of huge pages, and keep what is freed. Otherwise the
   system zeroes and maps the memory of each batch anew, which can be a quarter of a task's time. */
static inline void keep_heap(int size) {
#ifdef __GLIBC__
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, size + (size >> 1));
    void *volatile untouched = malloc(size);
    if (untouched) advise_huge_pages(untouched, size);
    free(untouched);
#endif
}
