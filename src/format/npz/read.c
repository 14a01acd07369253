/* From the members of a ZIP archive to tensors. */
#include <string.h>

#include "base/checked.h"
#include "format/npy/npy.h"
#include "format/npz/npz.h"
#include "format/ranges.h"
#include "format/torch/torch.h"
#include "format/zip/zip.h"

typedef struct {
    const ingot_input *input;
    ingot_model *model;
    ingot_zip_directory directory;
    ingot_inflater *inflater;
    size_t other_files; /* Members that are not npy. */
} archive;

/* Only the start of this buffer will be read, so a stored member needs no checking. */
static ingot_status open_for_header(archive *a, size_t index, ingot_buffer **out, ingot_error *err) {
    const ingot_zip_member *member = &a->directory.members[index];
    return member->method == INGOT_ZIP_STORED
               ? ingot_buffer_slice(a->input->bytes, member->data_offset, member->size, out, err)
               : ingot_zip_open_deflated(a->inflater, member, index, (ingot_zip_part){0, member->size, true}, out, err);
}

static ingot_status read_header(archive *a, size_t index, bool *is_npy, ingot_npy_header *header, ingot_error *err) {
    const ingot_zip_member *member = &a->directory.members[index];
    ingot_buffer *bytes;
    INGOT_TRY(open_for_header(a, index, &bytes, err));
    uint8_t magic[INGOT_NPY_MAGIC_BYTES] = {0};
    ingot_status status = ingot_buffer_read(bytes, 0, magic, ingot_min(sizeof magic, member->size), err);
    *is_npy = ingot_npy_has_magic(magic) || ingot_zip_name_ends_with(member, ingot_npy.extension);
    if (status == INGOT_OK && *is_npy) status = ingot_npy_header_read(bytes, a->model->npy_dtype, header, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status open_tensor(archive *a, size_t index, const ingot_npy_header *header, ingot_tensor **out,
                                ingot_error *err) {
    const ingot_zip_member *member = &a->directory.members[index];
    if (!ingot_range_fits(header->data_start, header->data_bytes, member->size)) {
        return ingot_fail(err, INGOT_ERR_BAD_FILE,
                          "size mismatch: its shape and dtype need %" PRIu64 " bytes, but it holds only %" PRIu64,
                          header->data_bytes, member->size - header->data_start);
    }
    /* An empty tensor is never read, so its header's last byte is, now. */
    const uint64_t end = header->data_start + header->data_bytes;
    const ingot_zip_part part = {ingot_min(header->data_start, end - 1), end, !header->is_fortran};
    ingot_buffer *bytes;
    INGOT_TRY(member->method == INGOT_ZIP_STORED
                  ? ingot_zip_open_stored(a->input->bytes, member, part, &bytes, err)
                  : ingot_zip_open_deflated(a->inflater, member, index, part, &bytes, err));
    uint8_t last;
    ingot_status status =
        header->data_bytes == 0 && end == member->size ? ingot_buffer_read(bytes, end - 1, &last, 1, err) : INGOT_OK;
    if (status == INGOT_OK) status = ingot_npy_tensor(bytes, header, out, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status add_member(archive *a, size_t index, ingot_error *err) {
    const ingot_zip_member *member = &a->directory.members[index];
    bool is_npy = false;
    ingot_npy_header header = {0};
    INGOT_TRY(ingot_in_member(member, read_header(a, index, &is_npy, &header, err), err));
    if (!is_npy) {
        a->other_files += !ingot_zip_name_ends_with(member, "/");
        return INGOT_OK;
    }
    const char *extension = ingot_zip_name_ends_with(member, ingot_npy.extension) ? ingot_npy.extension : "";
    const size_t name_length = member->name_length - strlen(extension);
    if (*header.other_type) {
        return ingot_model_add_unknown(a->model, member->name, name_length, header.other_type, header.shape,
                                       header.rank, a->input->path, err);
    }
    ingot_tensor *tensor = NULL;
    INGOT_TRY(ingot_in_member(member, open_tensor(a, index, &header, &tensor, err), err));
    return ingot_model_adopt(a->model, member->name, name_length, tensor, a->input->path, err);
}

static ingot_status read_archive(archive *a, ingot_error *err) {
    INGOT_TRY(ingot_zip_directory_read(a->input->bytes, &a->directory, err));
    if (ingot_torch_is_archive(&a->directory)) return ingot_torch_read_archive(a->input, &a->directory, a->model, err);
    INGOT_TRY(ingot_zip_locate_all(a->input->bytes, &a->directory, err));
    INGOT_TRY(ingot_inflater_create(a->input->bytes, &a->inflater, err));
    for (size_t i = 0; i < a->directory.count; i++) INGOT_TRY(add_member(a, i, err));
    if (a->other_files == 0) return INGOT_OK;
    if (a->model->count == 0) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "unrecognised format: this ZIP archive holds no npy arrays and no data.pkl, so it is not npz "
                          "or PyTorch's; unpack it first");
    }
    ingot_warn(&a->model->notes, NULL, "%zu member(s) are not npy arrays, and are left out", a->other_files);
    return INGOT_OK;
}

ingot_status ingot_npz_read(const ingot_input *input, ingot_model *model, ingot_error *err) {
    archive a = {.input = input, .model = model};
    const ingot_status status = read_archive(&a, err);
    ingot_inflater_release(a.inflater);
    ingot_zip_directory_free(&a.directory);
    return status;
}
