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

/* For a cell of a few vectors, moves that overlap at its end are far cheaper than a call. */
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

INLINE ingot_loop part_of(ingot_loop loop, uint64_t first, uint64_t most) {
    return shortened(loop, ingot_min(most, loop.extent - first));
}

static void copy_in_tiles(const ingot_plane *plane, const uint8_t *src, uint8_t *dst) {
    const ingot_loop outer = plane->outer, inner = plane->inner;
    /* Where the inner loop has the shortest step on both sides, nothing is gained by cutting it. */
    const uint64_t side = outer.extent == 1 || inner.from <= outer.from ? INT64_MAX : plane->cell < VECTOR ? 64 : 32;
    for (uint64_t j = 0; j < inner.extent; j += side) {
        for (uint64_t i = 0; i < outer.extent; i += side) {
            copy_tile(part_of(outer, i, side), part_of(inner, j, side),
                      src + (int64_t)i * outer.from + (int64_t)j * inner.from,
                      dst + (int64_t)i * outer.to + (int64_t)j * inner.to, plane->cell);
        }
    }
}

/* The address may be past the end of the source, so it is worked out as an integer. */
INLINE void prefetch(const uint8_t *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset)); /* NOLINT(performance-no-int-to-ptr) */
}

/* For cells of whole aligned vectors, which follow one another in the destination. */
static void stream_cells(const ingot_plane *plane, const uint8_t *src, uint8_t *dst) {
    enum { STRIP = 16, LONGEST_WHOLE_STRIP = 64, STEPS_AHEAD = 2 };
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const int64_t cell = (int64_t)plane->cell;
    const uint64_t strip = inner.extent <= LONGEST_WHOLE_STRIP ? inner.extent : STRIP;
    for (uint64_t first = 0; first < inner.extent; first += strip) {
        const int64_t end = (int64_t)ingot_min(first + strip, inner.extent);
        for (int64_t i = 0; i < (int64_t)outer.extent; i++) {
            for (int64_t j = (int64_t)first; j < end; j++) {
                const uint8_t *in = src + i * outer.from + j * inner.from;
                uint8_t *out = dst + i * outer.to + j * inner.to;
                for (int64_t at = 0; at < cell; at += LINE) prefetch(in, at + STEPS_AHEAD * outer.from);
                for (int64_t at = 0; at < cell; at += VECTOR) stream(out + at, load(in + at));
            }
        }
    }
}

enum { STAGE_ROWS = 128, STAGE_WIDTH = 4 * LINE, STAGE_BYTES = STAGE_ROWS * (STAGE_WIDTH + LINE) };

/* A tile that has been put together in the cache, and is being streamed out a row at a time. A row answers for its
 * destination from the first line boundary at or after byte `first` to the first one at or after byte `end`, so that
 * only the two ends of a destination row are partial lines. */
typedef struct {
    const uint8_t *staged;
    uint8_t *dst;
    size_t first, end;
    uint64_t rows, written;
    bool is_interior; /* Every row then has just STAGE_WIDTH bytes of whole lines. */
} staged_tile;

INLINE void stream_rows(const ingot_plane *plane, staged_tile *tile, size_t pitch, uint64_t until) {
    for (; tile->written < until; tile->written++) {
        uint8_t *row = tile->dst + (int64_t)tile->written * plane->outer.to;
        const uint8_t *staged = tile->staged + tile->written * pitch;
        const size_t lead = -(uintptr_t)(row + tile->first) % LINE;
        if (tile->is_interior) {
            UNROLLED
            for (size_t at = 0; at < STAGE_WIDTH; at += VECTOR)
                stream(row + tile->first + lead + at, load(staged + lead + at));
            continue;
        }
        const size_t begin = tile->first == 0 ? 0 : tile->first + lead;
        const size_t end =
            ingot_min(tile->end + -(uintptr_t)(row + tile->end) % LINE, plane->inner.extent * plane->cell);
        if (begin < end) stream_bytes(row + begin, staged + (begin - tile->first), end - begin);
    }
}

/* Stages one tile while it streams out the one before. Memory serves reads and writes at once only if they are mixed
 * this finely; done in turns, the two take half as long again. */
INLINE void stage_tile(const ingot_plane *plane, ingot_loop down, ingot_loop across, const uint8_t *src, uint8_t *stage,
                       staged_tile *previous, size_t cell) {
    enum { ROWS_AHEAD = 8 };
    const uint64_t group = ingot_max(VECTOR / cell, 4), depth = ingot_max(LINE / cell, 1);
    const uint64_t steps = ingot_ceil_div(across.extent, group) * ingot_ceil_div(down.extent, depth);
    const uint64_t rows_per_step = (previous->rows << 16) / steps; /* In units of 2^-16. */
    uint64_t progress = 0;
    for (uint64_t j = 0; j < across.extent; j += group) {
        const uint64_t next = j + ingot_max(group, ROWS_AHEAD);
        const int64_t ahead = next < across.extent
                                  ? (int64_t)next * across.from
                                  : (int64_t)(next - across.extent) * across.from + (int64_t)down.extent * down.from;
        for (uint64_t i = 0; i < down.extent; i += depth) {
            const uint8_t *line = src + (int64_t)i * down.from;
            for (int64_t k = 0; k < (int64_t)group; k++) prefetch(line, ahead + k * across.from + LINE - 1);
            const uint8_t *in = line + (int64_t)j * across.from;
            uint8_t *out = stage + (int64_t)i * down.to + j * cell;
            if (VECTOR / 2 % cell == 0 && i + depth <= down.extent && j + group <= across.extent) {
                copy_small_cells(shortened(down, depth), shortened(across, group), in, out, cell);
            } else {
                copy_tile(part_of(down, i, depth), part_of(across, j, group), in, out, plane->cell);
            }
            stream_rows(plane, previous, (size_t)down.to, (progress += rows_per_step) >> 16);
        }
    }
    stream_rows(plane, previous, (size_t)down.to, previous->rows);
}

/* For small cells that follow one another in the destination. */
INLINE void stream_through_stages(const ingot_plane *plane, const uint8_t *src, uint8_t *dst, size_t cell,
                                  uint8_t (*stages)[STAGE_BYTES]) {
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const uint64_t columns = ingot_max(STAGE_WIDTH / cell, 32), spare = ingot_ceil_div(LINE, cell);
    const size_t pitch = (columns + spare) * cell, lead = -(uintptr_t)dst % LINE;
    const uint64_t rows = STAGE_BYTES / pitch;
    /* If every row has its line boundaries at the same cells, tiles are cut there. If not, they overlap by a line. */
    const bool lines_agree = outer.to % LINE == 0 && LINE % cell == 0 && lead % cell == 0;
    staged_tile previous = {0};
    for (uint64_t j = 0, width; j < inner.extent; j += width) {
        width = columns + (j == 0 && lines_agree ? lead / cell : 0);
        const ingot_loop across = {ingot_min(width + (lines_agree ? 0 : spare), inner.extent - j), inner.from,
                                   (int64_t)cell};
        const bool is_interior = j > 0 && width * cell == STAGE_WIDTH && j + width + spare <= inner.extent;
        for (uint64_t i = 0; i < outer.extent; i += rows) {
            const ingot_loop down = {ingot_min(rows, outer.extent - i), outer.from, (int64_t)pitch};
            uint8_t *stage = stages[previous.staged == stages[0]];
            stage_tile(plane, down, across, src + (int64_t)i * outer.from + (int64_t)j * inner.from, stage, &previous,
                       cell);
            previous = (staged_tile){
                stage, dst + (int64_t)i * outer.to, j * cell, (j + width) * cell, down.extent, 0, is_interior};
        }
    }
    stream_rows(plane, &previous, pitch, previous.rows);
}

/* Not inlined, so that only large copies have the stages on their stack. */
static __attribute__((noinline)) void stream_small_cells(const ingot_plane *plane, const uint8_t *src, uint8_t *dst) {
    alignas(LINE) uint8_t stages[2][STAGE_BYTES];
    switch (plane->cell) {
    case 1: stream_through_stages(plane, src, dst, 1, stages); break;
    case 2: stream_through_stages(plane, src, dst, 2, stages); break;
    case 4: stream_through_stages(plane, src, dst, 4, stages); break;
    case 8: stream_through_stages(plane, src, dst, 8, stages); break;
    default: stream_through_stages(plane, src, dst, plane->cell, stages); break;
    }
}

void ingot_plane_copy(const ingot_plane *plane, const uint8_t *src, uint8_t *dst) {
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const size_t cell = plane->cell, row = inner.extent * cell;
    const bool streams = plane->streaming && inner.to == (int64_t)cell && row >= STAGE_WIDTH;
    if (streams && cell >= 2 * VECTOR && (cell | (uintptr_t)dst | (uint64_t)outer.to) % VECTOR == 0) {
        stream_cells(plane, src, dst);
    } else if (streams && cell <= STAGE_WIDTH && outer.extent * cell >= LINE && outer.from < inner.from) {
        stream_small_cells(plane, src, dst);
    } else {
        copy_in_tiles(plane, src, dst);
    }
}

static void copy_bit_cells(ingot_loop outer, ingot_loop inner, size_t cell, const uint8_t *src, int64_t from,
                           uint8_t *dst, int64_t to) {
    enum { STRIP = 64 }; /* Few enough source rows for their lines to stay in cache. */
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

/* Here the loops count bytes: `outer` those of a source row, and `inner` those of a destination row. Field p of the
 * bytes in 8 / cell source rows makes a row of whole destination bytes, so what is left is a transpose of bytes. */
INLINE void transpose_fields(ingot_loop outer, ingot_loop inner, const uint8_t *src, uint8_t *dst, unsigned cell) {
    enum { SIDE = 64 };
    const int64_t fields = 8 / cell;
    const unsigned mask = (1U << cell) - 1;
    uint8_t stage[SIDE][SIDE];
    for (uint64_t j = 0; j < inner.extent; j += SIDE) {
        for (uint64_t i = 0; i < outer.extent; i += SIDE) {
            const ingot_loop down = {ingot_min(SIDE, outer.extent - i), 1, fields * outer.to},
                             across = {ingot_min(SIDE, inner.extent - j), SIDE, 1};
            for (unsigned p = 0; p < fields; p++) {
                for (uint64_t row = 0; row < across.extent; row++) {
                    const uint8_t *in = src + (int64_t)(j + row) * fields * inner.from + i;
                    for (int64_t k = 0; k < (int64_t)down.extent; k++) {
                        unsigned byte = 0;
                        UNROLLED
                        for (unsigned r = 0; r < fields; r++)
                            byte |= ((unsigned)in[r * inner.from + k] >> p * cell & mask) << r * cell;
                        stage[row][k] = (uint8_t)byte;
                    }
                }
                copy_tile(down, across, stage[0], dst + ((int64_t)i * fields + p) * outer.to + j, 1);
            }
        }
    }
}

void ingot_plane_copy_bits(const ingot_plane *plane, const uint8_t *src, int64_t from, uint8_t *dst, int64_t to) {
    const ingot_loop outer = plane->outer, inner = plane->inner;
    const int64_t cell = (int64_t)plane->cell;
    if (4 % cell != 0 || outer.from != cell || inner.to != cell || (from | to | outer.to | inner.from) % 8 != 0) {
        copy_bit_cells(outer, inner, plane->cell, src, from, dst, to);
        return;
    }
    const uint64_t fields = 8 / plane->cell;
    const ingot_loop down = {outer.extent / fields, 1, outer.to / 8},
                     across = {inner.extent / fields, inner.from / 8, 1};
    switch (cell) {
    case 1: transpose_fields(down, across, src + from / 8, dst + to / 8, 1); break;
    case 2: transpose_fields(down, across, src + from / 8, dst + to / 8, 2); break;
    default: transpose_fields(down, across, src + from / 8, dst + to / 8, 4); break;
    }
    const int64_t rows = (int64_t)(down.extent * fields), columns = (int64_t)(across.extent * fields);
    copy_bit_cells(shortened(outer, outer.extent % fields), inner, plane->cell, src, from + rows * cell, dst,
                   to + rows * outer.to);
    copy_bit_cells(shortened(outer, (uint64_t)rows), shortened(inner, inner.extent % fields), plane->cell, src,
                   from + columns * inner.from, dst, to + columns * cell);
}
