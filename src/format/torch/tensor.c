/* From the call that would rebuild a tensor to a view of the file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/words.h"
#include "format/byte_order.h"
#include "format/ranges.h"
#include "format/torch/reader.h"
#include "storage/buffer.h"
#include "tensor/strided.h"

/* Zero strides let a few bytes stand for any number of values, each of which a job then has to read. */
enum { MAX_REPEATED_VALUES = 1 << 30 };

/* The arguments: storage, offset, shape, strides, requires_grad, hooks, and then any dtype and any flags. */
enum { STORAGE_AT, OFFSET_AT, SHAPE_AT, STRIDES_AT, DTYPE_AT = 6 };

typedef struct {
    ingot_torch_reference reference;
    const char *type;
    size_t width;
    bool is_known, is_negated, is_conjugated;
    ingot_frame frame; /* Its strides and start count torch's elements, until split_pairs(). */
} description;

static bool is_any(const ingot_pickled *callee, const char *names) {
    return ingot_pickled_is(callee, INGOT_PICKLED_GLOBAL) && ingot_is_among(callee->text, callee->count, names);
}

const ingot_pickled *ingot_torch_tensor_arguments(const ingot_pickled *value) {
    enum { MOST_WRAPPERS = 8 };
    static const char rebuilders[] =
        "torch._utils._rebuild_tensor_v2 torch._utils._rebuild_tensor_v3 torch._utils._rebuild_tensor";
    /* These take the tensor first. */
    static const char wrappers[] = "torch._utils._rebuild_parameter torch._utils._rebuild_parameter_with_state "
                                   "torch._utils._rebuild_device_tensor_from_cpu_tensor torch.nn.parameter.Parameter";
    /* These take a function, a class, and the function's arguments. */
    static const char subclasses[] =
        "torch._tensor._rebuild_from_type_v2 torch._tensor._rebuild_from_type torch.tensor._rebuild_from_type";
    if (!ingot_pickled_is(value, INGOT_PICKLED_CALL)) return NULL;
    const ingot_pickled *callee = value->callee, *arguments = value->arguments;
    for (size_t i = 0; i < MOST_WRAPPERS && !is_any(callee, rebuilders); i++) {
        const ingot_pickled *first = ingot_pickled_at(arguments, 0);
        if (is_any(callee, subclasses)) {
            callee = first;
            arguments = ingot_pickled_at(arguments, 2);
        } else if (is_any(callee, wrappers) && ingot_pickled_is(first, INGOT_PICKLED_CALL)) {
            callee = first->callee;
            arguments = first->arguments;
        } else {
            return NULL;
        }
    }
    return is_any(callee, rebuilders) ? arguments : NULL;
}

/* ---- What the arguments say */

static ingot_status read_geometry(const ingot_pickled *arguments, ingot_frame *frame, ingot_error *err) {
    const ingot_pickled *shape = ingot_pickled_at(arguments, SHAPE_AT),
                        *strides = ingot_pickled_at(arguments, STRIDES_AT);
    uint64_t number = 0;
    bool is_sound = ingot_pickled_is(shape, INGOT_PICKLED_LIST) && ingot_pickled_is(strides, INGOT_PICKLED_LIST) &&
                    shape->count == strides->count &&
                    ingot_pickled_count(ingot_pickled_at(arguments, OFFSET_AT), &number);
    frame->start = (int64_t)number;
    frame->rank = is_sound ? shape->count : 0;
    if (frame->rank > INGOT_MAX_RANK) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its %zu dimensions are past the limit of %d", frame->rank,
                          INGOT_MAX_RANK);
    }
    for (size_t k = 0; k < frame->rank && is_sound; k++) {
        is_sound = ingot_pickled_count(ingot_pickled_at(shape, k), &frame->shape[k]) &&
                   ingot_pickled_count(ingot_pickled_at(strides, k), &number);
        frame->strides[k] = (int64_t)number;
    }
    if (is_sound) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_SHAPE, "bad shape: its offset, shape or strides are negative or malformed");
}

static ingot_status read_flags(const ingot_pickled *flags, description *d, ingot_error *err) {
    if (!ingot_pickled_is(flags, INGOT_PICKLED_DICT)) return INGOT_OK;
    size_t count = 0;
    for (const ingot_pickled_item *key = flags->first; key; key = key->next->next) {
        bool *flag = ingot_pickled_says(key->value, INGOT_PICKLED_TEXT, "neg")    ? &d->is_negated
                     : ingot_pickled_says(key->value, INGOT_PICKLED_TEXT, "conj") ? &d->is_conjugated
                                                                                  : NULL;
        uint64_t is_set;
        if (!flag || ++count > 2 || !ingot_pickled_count(key->next->value, &is_set))
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it has an unsupported flag: only neg and conj are known");
        *flag = is_set;
    }
    return INGOT_OK;
}

static ingot_status describe(const ingot_pickled *arguments, description *d, ingot_error *err) {
    INGOT_TRY(ingot_torch_read_reference(ingot_pickled_at(arguments, STORAGE_AT), &d->reference, err));
    INGOT_TRY(read_geometry(arguments, &d->frame, err));
    const ingot_pickled *dtype = ingot_pickled_at(arguments, DTYPE_AT);
    const bool has_dtype = ingot_pickled_is(dtype, INGOT_PICKLED_GLOBAL);
    d->type = has_dtype ? dtype->text : d->reference.type;
    d->is_known = ingot_torch_type(d->type, &d->width, &d->frame.dtype);
    return read_flags(ingot_pickled_at(arguments, DTYPE_AT + has_dtype), d, err);
}

static ingot_status check_reach(description *d, ingot_error *err) {
    ingot_frame *frame = &d->frame;
    uint64_t elements;
    INGOT_TRY(ingot_shape_check(frame->shape, frame->rank, &elements, err));
    const uint64_t held = d->reference.length / d->width;
    int64_t lowest, highest;
    if (elements == 0) {
        frame->start = 0;
        ingot_row_major_strides(frame->shape, frame->rank, frame->strides);
    } else if (!ingot_strides_reach(frame->shape, frame->strides, frame->rank, frame->start, &lowest, &highest) ||
               (uint64_t)highest >= held) {
        return ingot_fail(
            err, INGOT_ERR_BAD_FILE,
            "out of range: its offset, shape and strides reach past the %" PRIu64 " values of its storage", held);
    }
    if (elements <= held + MAX_REPEATED_VALUES) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED,
                      "its strides make %" PRIu64 " values of %" PRIu64 ", which is past the limit of %d repeats",
                      elements, held, MAX_REPEATED_VALUES);
}

/* torch's FP4 element is a byte of two values, which lie along the last axis. */
static ingot_status split_pairs(ingot_frame *frame, ingot_error *err) {
    if (frame->rank == 0) frame->shape[frame->rank++] = 1;
    const size_t last = frame->rank - 1;
    if (frame->shape[last] > 1 && frame->strides[last] != 1)
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "a transposed FP4 tensor is unsupported; save it contiguous");
    for (size_t k = 0; k < last; k++) {
        if (frame->shape[k] == 1 || __builtin_mul_overflow(frame->strides[k], 2, &frame->strides[k]))
            frame->strides[k] = 0;
    }
    frame->shape[last] *= 2;
    frame->strides[last] = 1;
    frame->start *= 2;
    return INGOT_OK;
}

/* ---- Negated and conjugated views */

/* Numbers take `width` bytes, and alternate between real and imaginary parts if they are complex. */
typedef struct {
    ingot_buffer *stored;
    size_t width;
    bool flips[2]; /* The signs of the even numbers, and of the odd ones. */
} flipped;

static ingot_status read_flipped(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    const flipped *f = context;
    INGOT_TRY(ingot_buffer_read(f->stored, offset, dst, length, err));
    for (size_t at = f->width - 1 - offset % f->width; at < length; at += f->width)
        ((uint8_t *)dst)[at] ^= f->flips[(offset + at) / f->width % 2] << 7;
    return INGOT_OK;
}

static void release_flipped(void *context) {
    ingot_buffer_release(((flipped *)context)->stored);
    free(context);
}

/* The result takes over the reference in `*bytes`, and its place. */
static ingot_status flip_signs(const description *d, ingot_buffer **bytes, ingot_error *err) {
    const ingot_dtype dtype = d->frame.dtype;
    const bool is_complex = ingot_dtype_is_complex(dtype);
    if (!is_complex && (d->width == 1 || !ingot_dtype_is_float(dtype)))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "a negated view of %s is unsupported; save a copy", d->type);
    flipped *f = malloc(sizeof *f);
    if (!f) return ingot_fail_memory(err);
    *f = (flipped){*bytes, d->width >> is_complex, {d->is_negated, d->is_negated != (is_complex && d->is_conjugated)}};
    const ingot_status status =
        ingot_buffer_from_reader(ingot_buffer_size(f->stored), read_flipped, release_flipped, f, bytes, err);
    if (status == INGOT_OK) ingot_buffer_pass_advice(*bytes, f->stored, 0);
    if (status != INGOT_OK) release_flipped(f);
    return status;
}

/* ---- Views */

static ingot_status view_of(ingot_buffer *bytes, const description *d, ingot_tensor **out, ingot_error *err) {
    const uint64_t count = ingot_buffer_size(bytes) / d->width * ingot_dtype_block_elements(d->frame.dtype);
    ingot_tensor *flat;
    INGOT_TRY(ingot_tensor_from_buffer(bytes, 0, d->frame.dtype, &count, 1, &flat, err));
    const ingot_status status = ingot_tensor_from_strides(ingot_tensor_storage(flat), d->frame.shape, d->frame.strides,
                                                          d->frame.rank, d->frame.start, out, err);
    ingot_tensor_release(flat);
    return status;
}

static ingot_status make_view(const ingot_torch_reader *reader, const ingot_torch_storage *storage,
                              const description *d, ingot_tensor **out, ingot_error *err) {
    ingot_buffer *holder = storage->unpacked ? storage->unpacked : reader->input->bytes, *bytes;
    const uint64_t offset = storage->offset + d->reference.start, length = d->reference.length / d->width * d->width;
    INGOT_TRY(reader->is_big_endian && d->width > 1
                  ? ingot_buffer_swapped(holder, offset, length, d->frame.dtype, &bytes, err)
                  : ingot_buffer_slice(holder, offset, length, &bytes, err));
    ingot_status status = d->is_negated || d->is_conjugated ? flip_signs(d, &bytes, err) : INGOT_OK;
    if (status == INGOT_OK) status = view_of(bytes, d, out, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status find_storage(const ingot_torch_reader *reader, const ingot_torch_reference *reference,
                                 ingot_torch_storage **out, ingot_error *err) {
    *out = ingot_torch_find_storage(reader, reference->key);
    if (!*out) return ingot_fail(err, INGOT_ERR_BAD_FILE, "its storage '%.100s' is missing", reference->key->text);
    (*out)->is_used = true;
    if ((*out)->size >= reference->size) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_BAD_FILE,
                      "size mismatch: its storage '%.100s' needs %" PRIu64 " bytes, but holds only %" PRIu64,
                      reference->key->text, reference->size, (*out)->size);
}

static ingot_status check(const ingot_torch_reader *reader, const ingot_pickled *arguments, description *d,
                          ingot_torch_storage **storage, ingot_error *err) {
    INGOT_TRY(describe(arguments, d, err));
    INGOT_TRY(find_storage(reader, &d->reference, storage, err));
    if (!d->is_known) return INGOT_OK;
    INGOT_TRY(check_reach(d, err));
    return d->frame.dtype == INGOT_DTYPE_F4_E2M1 ? split_pairs(&d->frame, err) : INGOT_OK;
}

ingot_status ingot_torch_add_tensor(ingot_torch_reader *reader, const char *name, size_t length,
                                    const ingot_pickled *arguments, ingot_error *err) {
    description d = {0};
    const ingot_frame *frame = &d.frame;
    ingot_torch_storage *storage;
    INGOT_TRY(ingot_in_tensor(name, check(reader, arguments, &d, &storage, err), err));
    if (!d.is_known)
        return ingot_model_add_unknown(reader->model, name, length, d.type, frame->shape, frame->rank,
                                       reader->input->path, err);
    if (storage->unpacked || reader->is_big_endian || d.is_negated || d.is_conjugated ||
        !ingot_is_row_major(frame->shape, frame->strides, frame->rank)) {
        ingot_tensor *view;
        INGOT_TRY(ingot_in_tensor(name, make_view(reader, storage, &d, &view, err), err));
        return ingot_model_adopt(reader->model, name, length, view, reader->input->path, err);
    }
    ingot_tensor_info info = {.name = name, .dtype = frame->dtype, .rank = frame->rank, .shape = frame->shape};
    INGOT_TRY(ingot_in_tensor(name, ingot_stored_size(info.dtype, info.shape, info.rank, &info.bytes, err), err));
    const uint64_t start = d.reference.start + ingot_dtype_bytes_of(frame->dtype, (uint64_t)frame->start);
    return ingot_model_add_stored(reader->model, &info, length, reader->input, storage->offset + start, err);
}
