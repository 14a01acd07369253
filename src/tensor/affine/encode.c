/* Encoding with affine_block: one pass finds each block's range, and a second picks the codes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "codec/half.h"
#include "storage/storage.h"
#include "tensor/affine/blocking.h"
#include "tensor/affine/parts.h"
#include "tensor/affine/steps.h"

/* Whole bytes of any codes. As F32, it stays in the second-level cache. */
enum { CHUNK = 1 << 15 };

/* A number halfway between two levels goes to the even code, and one that rounds to zero gets the code of +0. */
static ingot_status find_code_set(const ingot_layer *layer, ingot_code_set *out, ingot_error *err) {
    float levels[64];
    INGOT_TRY(ingot_levels_of(layer, levels, err));
    const size_t count = (size_t)1 << ingot_dtype_bit_width(layer->dtype);
    const bool is_sign = layer->dtype == INGOT_DTYPE_T1;
    *out = (ingot_code_set){.dtype = is_sign ? INGOT_DTYPE_U1 : layer->dtype,
                            .has_limits = is_sign || layer->nf4,
                            .dead_zone = ingot_dtype_is_float(layer->dtype) ? levels[1] / 2 : -1};
    for (size_t code = 0; code < count; code++) {
        out->bottom = levels[code] < out->bottom ? levels[code] : out->bottom;
        out->top = levels[code] > out->top ? levels[code] : out->top;
    }
    if (layer->dtype == INGOT_DTYPE_T2) out->bottom = -1; /* Its -2 is never written. */
    for (size_t code = 0; code < INGOT_COUNT_OF(out->limits); code++) {
        const float middle = code + 1 < count ? (levels[code] + levels[code + 1]) / 2 : INFINITY;
        out->limits[code] = code % 2 != 0 && code + 1 < count ? nextafterf(middle, -INFINITY) : middle;
    }
    return ingot_codecs_active(&out->kernels, err);
}

typedef struct {
    const ingot_tensor *tensor;
    ingot_cut cut;
    uint64_t blocks;
    ingot_code_set codes;
    ingot_reader reader;
    /* For each block: at first the bits of its largest magnitudes below and above zero, and then these. */
    union {
        int32_t *below;
        float *scales;
    };
    union {
        int32_t *above;
        float *zero_points;
    };
    ingot_error *err;
} encoder;

/* Takes values of one row that start in `block`: the rest of it, or whole blocks of which the last may be short. */
typedef void (*run_fn)(encoder *job, uint64_t block, float *values, size_t count);

static void for_each_run(encoder *job, float *values, uint64_t first, uint64_t count, run_fn take) {
    const ingot_cut *cut = &job->cut;
    const uint64_t columns = cut->shape[cut->rank - 1], length = cut->block[cut->rank - 1];
    for (uint64_t done = 0, room; done < count; done += room) {
        uint64_t position = first + done, block = 0, stride = 1;
        const uint64_t column = position % columns, lead = column % length;
        room = ingot_min(ingot_min(count - done, columns - column), lead > 0 ? length - lead : count);
        for (size_t k = cut->rank; k-- > 0; position /= cut->shape[k], stride *= cut->grid[k])
            block += position % cut->shape[k] / cut->block[k] * stride;
        take(job, block, values + done, room);
    }
}

/* Gives each chunk's runs to `take`, and then if `dst` is not NULL packs the chunk there. */
static ingot_status make_pass(encoder *job, run_fn take, uint8_t *dst) {
    const ingot_tensor *tensor = job->tensor;
    const uint64_t chunk = tensor->panel_rows > 0 ? INGOT_PANEL_ELEMENTS : CHUNK;
    job->reader.used = 0;
    float *values = ingot_reader_take(&job->reader, ingot_min(chunk, tensor->elements) * sizeof *values);
    if (!values) return ingot_fail_memory(job->err);
    for (uint64_t first = 0; first < tensor->elements; first += chunk) {
        const uint64_t count = ingot_min(chunk, tensor->elements - first);
        INGOT_TRY(ingot_read_run(&job->reader, tensor, first, count, INGOT_DTYPE_F32, (uint8_t *)values, 0, job->err));
        for_each_run(job, values, first, count, take);
        if (dst) ingot_pack_codes(&job->codes, values, count, dst + ingot_dtype_bytes_of(job->codes.dtype, first));
    }
    return INGOT_OK;
}

static void measure_run(encoder *job, uint64_t block, float *values, size_t count) {
    job->codes.kernels->packer->raise_extremes(values, count, job->cut.block[job->cut.rank - 1], job->below + block,
                                               job->above + block);
}

static void round_run(encoder *job, uint64_t block, float *values, size_t count) {
    const ingot_row_groups groups = {job->scales + block, job->zero_points + block,
                                     .length = job->cut.block[job->cut.rank - 1]};
    ingot_round_to_nearest(&job->codes, &groups, values, count);
}

static ingot_status refuse_first_not_finite(const ingot_tensor *tensor, ingot_error *err) {
    float values[1024];
    for (uint64_t first = 0; first < tensor->elements; first += INGOT_COUNT_OF(values)) {
        const uint64_t count = ingot_min(INGOT_COUNT_OF(values), tensor->elements - first);
        INGOT_TRY(ingot_tensor_read(tensor, first, count, INGOT_DTYPE_F32, values, err));
        for (uint64_t i = 0; i < count; i++) {
            if (isfinite(values[i])) continue;
            return ingot_fail(err, INGOT_ERR_NOT_FINITE, "value %" PRIu64 " is not a finite F32, so it has no code",
                              first + i);
        }
    }
    return ingot_fail(err, INGOT_ERR_NOT_FINITE, "a value was not a finite F32, so it has no code");
}

static ingot_block_numbers numbers_in(const ingot_storage *bundle, size_t slot_index, float *values) {
    const ingot_slot *slot = ingot_storage_slot(bundle, slot_index);
    if (!slot) return (ingot_block_numbers){.values = values};
    return (ingot_block_numbers){slot->dtype, bundle->buffer->data + slot->byte_offset, values};
}

/* Not inlined, so that no arithmetic can be moved across the change of floating-point mode. */
static __attribute__((noinline)) ingot_status encode(encoder *job, const ingot_storage *bundle) {
    INGOT_TRY(find_code_set(bundle->encoding.layers, &job->codes, job->err));
    INGOT_TRY(make_pass(job, measure_run, NULL));
    int32_t beyond = 0;
    for (uint64_t i = 0; i < job->blocks; i++) {
        beyond |= (job->below[i] >= F32_INFINITY_BITS) | (job->above[i] >= F32_INFINITY_BITS);
        ingot_store_f32(job->scales + i, 0 - ingot_load_f32(job->below + i));
    }
    if (beyond) return refuse_first_not_finite(job->tensor, job->err);
    INGOT_TRY(ingot_fit_to_ranges(&job->codes, job->blocks, numbers_in(bundle, INGOT_SLOT_SCALES, job->scales),
                                  numbers_in(bundle, INGOT_SLOT_ZERO_POINTS, job->zero_points), job->err));
    /* Where the scale is zero, every value gets the code of the zero point. */
    for (uint64_t i = 0; i < job->blocks; i++) job->scales[i] = job->scales[i] != 0 ? job->scales[i] : INFINITY;
    return make_pass(job, round_run, bundle->buffer->data);
}

static ingot_status fill_bundle(const ingot_tensor *tensor, const ingot_blocking *blocking, const ingot_storage *bundle,
                                ingot_error *err) {
    if (tensor->elements == 0) return INGOT_OK;
    float *numbers = calloc(blocking->blocks, 2 * sizeof *numbers);
    if (!numbers) return ingot_fail_memory(err);
    encoder job = {.tensor = tensor,
                   .cut = ingot_simplest_cut(blocking->shape, blocking->encoding_layer.block_shape, blocking->rank),
                   .blocks = blocking->blocks,
                   .scales = numbers,
                   .zero_points = numbers + blocking->blocks,
                   .err = err};
    const ingot_float_mode mode = ingot_float_mode_enter();
    const ingot_status status = encode(&job, bundle);
    ingot_float_mode_leave(mode);
    ingot_reader_free(&job.reader);
    free(numbers);
    return status;
}

ingot_status ingot_tensor_encode_affine(const ingot_tensor *tensor, const ingot_encoding *encoding, ingot_storage **out,
                                        ingot_error *err) {
    INGOT_REQUIRE(tensor && encoding && out, err);
    *out = NULL;
    ingot_blocking blocking;
    INGOT_TRY(ingot_blocking_of(encoding, tensor->shape, tensor->rank, &blocking, err));
    const ingot_layer *layer = &blocking.encoding_layer;
    const ingot_slot slots[] = {
        [INGOT_SLOT_CODES] = {layer->dtype, tensor->rank, tensor->shape, .name = "codes"},
        [INGOT_SLOT_SCALES] = {layer->scale.dtype, blocking.rank, blocking.grid, .name = "scales"},
        [INGOT_SLOT_ZERO_POINTS] = {layer->zero_point.dtype, blocking.rank, blocking.grid, .name = "zero_points"},
    };
    ingot_storage *bundle;
    INGOT_TRY(ingot_storage_allocate_bundle((ingot_device){0}, slots, layer->has_zero_point ? 3 : 2, &bundle, err));
    ingot_status status = ingot_storage_set_encoding(bundle, encoding, err);
    if (status == INGOT_OK) status = fill_bundle(tensor, &blocking, bundle, err);
    if (status == INGOT_OK) *out = ingot_storage_retain(bundle);
    ingot_storage_release(bundle);
    return status;
}
