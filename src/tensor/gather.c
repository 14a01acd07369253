#include "tensor/gather.h"

#include "base/checked.h"
#include "base/error.h"
#include "dtype/dtype.h"
#include "layout/bits.h"
#include "storage/buffer.h"

enum {
    CALL_COST_BYTES = 2048,    /* One more read costs about as much as copying this many unwanted bytes. */
    LONG_RUN_BYTES = 16 << 10, /* From here on, a read per run costs less than copying through the stage. */
    STAGE_BYTES = 256 << 10,   /* Stays in the second-level cache. */
};

typedef struct {
    ingot_reader *reader;
    const ingot_gather_source *source;
    size_t unit_bits;
    uint8_t *dst;
    ingot_error *err;
} gather;

static uint64_t units_in(const gather *job, uint64_t bytes) { return ingot_max(8 * bytes / job->unit_bits, 1); }

static uint64_t bytes_of(const gather *job, uint64_t units) {
    return units / 8 * job->unit_bits + ingot_ceil_div(units % 8 * job->unit_bits, 8);
}

/* For packed elements, whose runs can start and end inside a byte. */
static ingot_status fetch_bits(const gather *job, uint64_t first, uint64_t count, uint8_t *dst, uint64_t offset) {
    const size_t bits = job->unit_bits;
    const uint64_t most = units_in(job, STAGE_BYTES);
    uint8_t *bytes = ingot_reader_take(job->reader, bytes_of(job, ingot_min(count, most) + 8));
    if (!bytes) return ingot_fail_memory(job->err);
    for (uint64_t done = 0; done < count; done += most) {
        const uint64_t length = ingot_min(count - done, most), lead = (first + done) % 8;
        INGOT_TRY(ingot_buffer_read(job->source->buffer, bytes_of(job, first + done - lead), bytes,
                                    bytes_of(job, lead + length), job->err));
        ingot_bits_copy(bytes, lead * bits, dst, (offset + done) * bits, length * bits);
    }
    job->reader->used--;
    return INGOT_OK;
}

/* Consecutive units, to unit `offset` of `dst`. */
static ingot_status fetch(const gather *job, uint64_t first, uint64_t count, uint8_t *dst, uint64_t offset) {
    const ingot_gather_source *source = job->source;
    if (source->tensor) {
        const uint64_t unit = ingot_unit_elements(source->dtype);
        return ingot_read_run(job->reader, source->tensor, first * unit, count * unit, source->dtype, dst,
                              offset * unit, job->err);
    }
    if (job->unit_bits < 8 && (first | count | offset) % 8 != 0) return fetch_bits(job, first, count, dst, offset);
    return ingot_buffer_read(source->buffer, bytes_of(job, first), dst + bytes_of(job, offset), bytes_of(job, count),
                             job->err);
}

/* Fetches `span` units at each step of the nest's first `depth` loops. */
static ingot_status fetch_runs(const gather *job, const ingot_nest *nest, size_t depth, uint64_t span, uint8_t *dst) {
    ingot_cursor at = {.from = nest->from, .to = nest->to};
    do {
        INGOT_TRY(fetch(job, (uint64_t)at.from, span, dst, (uint64_t)at.to));
    } while (ingot_cursor_next(&at, nest->loops, depth));
    return INGOT_OK;
}

/* The inner loops are read as one run of `span` units, gaps and all, at each step of the `outer` others. */
typedef struct {
    size_t outer;
    uint64_t span, pitch, runs;
} run_plan;

static run_plan plan_runs(const gather *job, const ingot_nest *nest) {
    run_plan plan = {.outer = nest->depth, .span = 1, .runs = 1};
    for (; plan.outer > 0; plan.outer--) {
        const ingot_loop loop = nest->loops[plan.outer - 1];
        if ((uint64_t)loop.from > plan.span + units_in(job, CALL_COST_BYTES)) break;
        plan.span += (loop.extent - 1) * (uint64_t)loop.from;
    }
    for (size_t k = 0; k < plan.outer; k++) plan.runs *= nest->loops[k].extent;
    /* Staged runs start on bytes, and not a large power of two apart, which would put them all in one cache set. */
    plan.pitch = ingot_round_up(plan.span, 8);
    if (bytes_of(job, plan.pitch) % 512 == 0) plan.pitch += ingot_round_up(units_in(job, INGOT_ALIGNMENT), 8);
    return plan;
}

static ingot_status gather_staged(const gather *job, ingot_nest *nest, run_plan plan) {
    uint8_t *stage = ingot_reader_take(job->reader, bytes_of(job, plan.runs * plan.pitch));
    if (!stage) return ingot_fail_memory(job->err);
    ingot_nest fill = *nest;
    fill.to = nest->from = 0;
    int64_t stride = (int64_t)plan.pitch;
    for (size_t k = plan.outer; k-- > 0; stride *= (int64_t)nest->loops[k].extent) {
        fill.loops[k].to = nest->loops[k].from = stride;
    }
    INGOT_TRY(fetch_runs(job, &fill, plan.outer, plan.span, stage));
    ingot_nest_copy(nest, job->unit_bits, stage, job->dst);
    job->reader->used--;
    return INGOT_OK;
}

static ingot_status gather_simplified(const gather *job, ingot_nest *nest);

/* Steps `first` to `first + count` of the outermost loop. */
static ingot_status gather_part(const gather *job, const ingot_nest *nest, uint64_t first, uint64_t count) {
    const ingot_loop outermost = nest->loops[0];
    ingot_nest part;
    ingot_nest_start(&part, nest->from + (int64_t)first * outermost.from, nest->to + (int64_t)first * outermost.to);
    ingot_nest_add(&part, count, outermost.from, outermost.to);
    for (size_t k = 1; k < nest->depth; k++) part.loops[part.depth++] = nest->loops[k];
    return gather_simplified(job, &part);
}

static ingot_status gather_in_parts(const gather *job, const ingot_nest *nest, uint64_t times_too_large) {
    enum { TILE_SIDE = 64 }; /* Parts of whole tiles suit the transposing kernels. */
    const uint64_t extent = nest->loops[0].extent;
    uint64_t step = ingot_max(extent / times_too_large, 1);
    if (step > TILE_SIDE) step -= step % TILE_SIDE;
    for (uint64_t first = 0; first < extent; first += step) {
        INGOT_TRY(gather_part(job, nest, first, ingot_min(step, extent - first)));
    }
    return INGOT_OK;
}

static ingot_status gather_simplified(const gather *job, ingot_nest *nest) {
    if (nest->depth == 0) return fetch_runs(job, nest, 0, 1, job->dst);
    const run_plan plan = plan_runs(job, nest);
    const ingot_loop innermost = nest->loops[nest->depth - 1];
    if (innermost.from == 1 && innermost.to == 1 &&
        (plan.outer == nest->depth - 1 || bytes_of(job, innermost.extent) >= LONG_RUN_BYTES)) {
        return fetch_runs(job, nest, nest->depth - 1, innermost.extent, job->dst);
    }
    uint64_t staged;
    if (!ingot_checked_mul(plan.runs, plan.pitch, &staged)) staged = UINT64_MAX;
    const uint64_t room = units_in(job, STAGE_BYTES);
    return staged <= room ? gather_staged(job, nest, plan) : gather_in_parts(job, nest, ingot_ceil_div(staged, room));
}

ingot_status ingot_gather(ingot_reader *reader, const ingot_gather_source *source, ingot_nest *nest, uint8_t *dst,
                          ingot_error *err) {
    const gather job = {reader, source, ingot_unit_bits(source->dtype), dst, err};
    if (source->buffer && source->buffer->data) {
        ingot_nest_copy(nest, job.unit_bits, source->buffer->data, dst);
        return INGOT_OK;
    }
    ingot_nest_simplify(nest);
    return gather_simplified(&job, nest);
}
