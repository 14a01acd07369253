#include "format/npy/npy.h"

#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "dtype/dtype.h"
#include "format/byte_order.h"
#include "format/ranges.h"

/* Fortran order is row-major order with the axes reversed. */
static ingot_status fortran_tensor(ingot_buffer *values, const ingot_npy_header *header, ingot_tensor **out,
                                   ingot_error *err) {
    uint64_t stored_shape[INGOT_MAX_RANK];
    size_t axes[INGOT_MAX_RANK];
    for (size_t k = 0; k < header->rank; k++) {
        axes[k] = header->rank - 1 - k;
        stored_shape[k] = header->shape[axes[k]];
    }
    ingot_tensor *stored;
    INGOT_TRY(ingot_tensor_from_buffer(values, 0, header->dtype, stored_shape, header->rank, &stored, err));
    const ingot_status status = ingot_tensor_permute(stored, axes, out, err);
    ingot_tensor_release(stored);
    return status;
}

ingot_status ingot_npy_tensor(ingot_buffer *bytes, const ingot_npy_header *header, ingot_tensor **out,
                              ingot_error *err) {
    ingot_buffer *values;
    INGOT_TRY(header->is_big_endian
                  ? ingot_buffer_swapped(bytes, header->data_start, header->data_bytes, header->dtype, &values, err)
                  : ingot_buffer_slice(bytes, header->data_start, header->data_bytes, &values, err));
    const ingot_status status =
        header->is_fortran && header->rank > 1
            ? fortran_tensor(values, header, out, err)
            : ingot_tensor_from_buffer(values, 0, header->dtype, header->shape, header->rank, out, err);
    ingot_buffer_release(values);
    return status;
}

static size_t stem_length(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - name) : strlen(name);
}

/* PyTorch gives NumPy no BF16 or FP8, so people save their bits as integers. */
static ingot_status retype_integers(ingot_model *model, ingot_npy_header *header, ingot_error *err) {
    const ingot_dtype saved = header->dtype;
    if (ingot_dtype_is_integer(saved) && saved != INGOT_DTYPE_BOOL)
        INGOT_TRY(ingot_npy_take_named(model->npy_dtype, ingot_dtype_block_bytes(saved), header, err));
    if (header->dtype == saved)
        ingot_warn(&model->notes, NULL, "--npy-dtype has no effect on an array of %s", ingot_dtype_name(saved));
    return INGOT_OK;
}

static ingot_status read_npy(const ingot_input *input, ingot_model *model, ingot_error *err) {
    ingot_npy_header header;
    INGOT_TRY(ingot_npy_header_read(input->bytes, model->npy_dtype, &header, err));
    if (*header.other_type) return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "unknown type: %s", header.other_type);
    if (model->npy_dtype && header.raw_width == 0) INGOT_TRY(retype_integers(model, &header, err));
    const uint64_t size = ingot_buffer_size(input->bytes);
    uint64_t needed;
    if (!ingot_checked_add(header.data_start, header.data_bytes, &needed)) needed = UINT64_MAX;
    if (needed > size) return ingot_fail_truncated(err, "the data", size, needed);
    ingot_tensor *tensor;
    INGOT_TRY(ingot_npy_tensor(input->bytes, &header, &tensor, err));
    const char *name = ingot_path_name(input->path);
    return ingot_model_adopt(model, name, stem_length(name), tensor, input->path, err);
}

void ingot_npy_warn_of_metadata(ingot_output *output) {
    if (output->metadata.count == 0) return;
    ingot_warn(&output->notes, NULL, "NumPy files hold no metadata, so %zu key(s) are dropped, such as '%.200s'",
               output->metadata.count, output->metadata.entries[0].key);
}

static ingot_status lay_out(ingot_output *output, ingot_error *err) {
    if (output->tensor_count != 1) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "npy holds exactly one tensor, not %zu; pick one with --include REGEX, or write an .npz file",
                          output->tensor_count);
    }
    ingot_npy_warn_of_metadata(output);
    size_t file;
    INGOT_TRY(ingot_output_add_part(output, 0, &file, err));
    ingot_bytes header = {0};
    ingot_npy_header_write(&header, &output->tensors[0].info);
    INGOT_TRY(ingot_output_put_bytes(output, file, 0, &header, err));
    return ingot_output_place(output, file, &output->tensors[0], err);
}

static bool recognises(const uint8_t *head, uint64_t size) {
    (void)size;
    return ingot_npy_has_magic(head);
}

const ingot_container ingot_npy = {
    .name = "npy",
    .extension = ".npy",
    .recognises = recognises,
    .read = read_npy,
    .holds = ingot_npy_holds,
    .lay_out = lay_out,
};
