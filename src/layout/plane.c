/* These are bound by memory, so 16-byte vectors, which every 64-bit target has, are as fast as wider ones. */
#include "layout/plane.h"

#include <stdalign.h>
#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "base/checked.h"
#include "layout/bits.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

enum { VECTOR = 16, LINE = 64 };

typedef uint8_t u8x16 __attribute__((vector_size(VECTOR)));
typedef uint16_t u16x8 __attribute__((vector_size(VECTOR)));
typedef uint32_t u32x4 __attribute__((vector_size(VECTOR)));
typedef uint64_t u64x2 __attribute__((vector_size(VECTOR)));

INLINE u8x16 load(const uint8_t *from) {
    u8x16 vector;
    memcpy(&vector, from, VECTOR);
    return vector;
}

INLINE void store(uint8_t *to, u8x16 vector) { memcpy(to, &vector, VECTOR); }

/* `to` is aligned to a vector. */
INLINE void stream(uint8_t *to, u8x16 vector) {
#if defined(__SSE2__)
    _mm_stream_si128((__m128i *)to, (__m128i)vector);
#else
    store(to, vector);
#endif
}

void ingot_plane_finish_streaming(void) {
#if defined(__SSE2__)
    _mm_sfence();
#endif
}

/* Streams the whole cache lines of the destination. */
INLINE void stream_bytes(uint8_t *dst, const uint8_t *src, size_t size) {
    size_t at = ingot_min(-(uintptr_t)dst % LINE, size);
    if (at > 0) memcpy(dst, src, at);
    for (; at + LINE <= size; at += LINE) {
        UNROLLED
        for (size_t i = 0; i < LINE; i += VECTOR) stream(dst + at + i, load(src + at + i));
    }
    if (at < size) memcpy(dst + at, src + at, size - at);
}

/* Alternates the cells of `a` and `b`, giving two vectors. */
INLINE void interleave(u8x16 a, u8x16 b, size_t cell, u8x16 *out) {
    if (cell == 1) {
        out[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (cell == 2) {
        out[0] = (u8x16)__builtin_shufflevector((u16x8)a, (u16x8)b, 0, 8, 1, 9, 2, 10, 3, 11);
        out[1] = (u8x16)__builtin_shufflevector((u16x8)a, (u16x8)b, 4, 12, 5, 13, 6, 14, 7, 15);
    } else if (cell == 4) {
        out[0] = (u8x16)__builtin_shufflevector((u32x4)a, (u32x4)b, 0, 4, 1, 5);
        out[1] = (u8x16)__builtin_shufflevector((u32x4)a, (u32x4)b, 2, 6, 3, 7);
    } else {
        out[0] = (u8x16)__builtin_shufflevector((u64x2)a, (u64x2)b, 0, 2);
        out[1] = (u8x16)__builtin_shufflevector((u64x2)a, (u64x2)b, 1, 3);
    }
}

/* A square whose rows are one vector. Interleaving the top half with the bottom half, log2(side) times, transposes it.
 */
INLINE void transpose_square(const uint8_t *src, int64_t src_pitch, uint8_t *dst, int64_t dst_pitch, size_t cell) {
    const int64_t side = (int64_t)(VECTOR / cell);
    u8x16 rows[VECTOR], mixed[VECTOR];
    UNROLLED
    for (int64_t i = 0; i < side; i++) rows[i] = load(src + i * src_pitch);
    UNROLLED
    for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
        UNROLLED
        for (int64_t i = 0; i < side / 2; i++) interleave(rows[i], rows[side / 2 + i], cell, mixed + 2 * i);
        UNROLLED
        for (int64_t i = 0; i < side; i++) rows[i] = mixed[i];
    }
    UNROLLED
    for (int64_t i = 0; i < side; i++) store(dst + i * dst_pitch, rows[i]);
}

/* Short cells are copied as two overlapping moves, which is far cheaper than a call. */
INLINE void copy_cell(uint8_t *dst, const uint8_t *src, size_t cell) {
    enum { LONGEST_INLINE = 256 };
    if (cell < VECTOR || cell > LONGEST_INLINE) {
        memcpy(dst, src, cell);
        return;
    }
    for (size_t at = 0; at + VECTOR < cell; at += VECTOR) store(dst + at, load(src + at));
    store(dst + cell - VECTOR, load(src + cell - VECTOR));
}

INLINE void copy_cells(ingot_loop outer, ingot_loop inner, const uint8_t *src, uint8_t *dst, size_t cell) {
    for (int64_t i = 0; i < (int64_t)outer.extent; i++) {
        const uint8_t *in = src + i * outer.from;
        uint8_t *out = dst + i * outer.to;
        for (int64_t j = 0; j < (int64_t)inner.extent; j++) copy_cell(out + j * inner.to, in + j * inner.from, cell);
    }
}

INLINE ingot_loop shortened(ingot_loop loop, uint64_t extent) { return (ingot_loop){extent, loop.from, loop.to}; }

/* The source is consecutive along `outer`, and the destination along `inner`. */
INLINE void transpose_cells(ingot_loop outer, ingot_loop inner, const uint8_t *src, uint8_t *dst, size_t cell) {
    const int64_t size = (int64_t)cell, side = VECTOR / size;
    const int64_t rows = (int64_t)outer.extent / side * side, columns = (int64_t)inner.extent / side * side;
    for (int64_t j = 0; j < columns; j += side) {
        for (int64_t i = 0; i < rows; i += side) {
            transpose_square(src + j * inner.from + i * size, inner.from, dst + i * outer.to + j * size, outer.to,
                             cell);
        }
    }
    if ((uint64_t)columns < inner.extent) {
        copy_cells(shortened(inner, inner.extent - (uint64_t)columns), shortened(outer, (uint64_t)rows),
                   src + columns * inner.from, dst + columns * size, cell);
    }
    if ((uint64_t)rows < outer.extent) {
        copy_cells(shortened(outer, outer.extent - (uint64_t)rows), inner, src + rows * size, dst + rows * outer.to,
                   cell);
    }
}

INLINE void copy_small_cells(ingot_loop outer, ingot_loop inner, const uint8_t *src, uint8_t *dst, size_t cell) {
    if (outer.from == (int64_t)cell && inner.to == (int64_t)cell) {
        transpose_cells(outer, inner, src, dst, cell);
    } else {
        copy_cells(outer, inner, src, dst, cell);
    }
}

/* Each common size gets its own copy of the loops. */
static void copy_tile(ingot_loop outer, ingot_loop inner, const uint8_t *src, uint8_t *dst, size_t cell) {
    switch (cell) {
    case 1: copy_small_cells(outer, inner, src, dst, 1); break;
    case 2: copy_small_cells(outer, inner, src, dst, 2); break;
    case 4: copy_small_cells(outer, inner, src, dst, 4); break;
    case 8: copy_small_cells(outer, inner, src, dst, 8); break;
    default: copy_cells(outer, inner, src, dst, cell); break;
    }
}

void ingot_plane_copy(const ingot_plane *plane, const uint8_t *src, uint8_t *dst) {
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const uint64_t side = 64;
    for (uint64_t j = 0; j < inner.extent; j += side) {
        for (uint64_t i = 0; i < outer.extent; i += side) {
            copy_tile(shortened(outer, ingot_min(side, outer.extent - i)),
                      shortened(inner, ingot_min(side, inner.extent - j)),
                      src + (int64_t)i * outer.from + (int64_t)j * inner.from,
                      dst + (int64_t)i * outer.to + (int64_t)j * inner.to, plane->cell);
        }
    }
}

void ingot_plane_copy_bits(const ingot_plane *plane, const uint8_t *src, int64_t from, uint8_t *dst, int64_t to) {
    enum { STRIP = 64 }; /* Few enough source rows for their lines to stay in cache. */
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const size_t cell = plane->cell;
    for (int64_t strip = 0; strip < (int64_t)inner.extent; strip += STRIP) {
        const int64_t end = (int64_t)ingot_min((uint64_t)strip + STRIP, inner.extent);
        for (int64_t i = 0; i < (int64_t)outer.extent; i++) {
            for (int64_t j = strip; j < end; j++) {
                const uint64_t in = (uint64_t)(from + i * outer.from + j * inner.from);
                const uint64_t out = (uint64_t)(to + i * outer.to + j * inner.to);
                if (cell <= 8) {
                    ingot_bits_set(dst, out, (unsigned)cell, ingot_bits_get(src, in, (unsigned)cell));
                } else {
                    ingot_bits_copy(src, in, dst, out, cell);
                }
            }
        }
    }
}
