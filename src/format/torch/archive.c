/* The ZIP form. Under one top folder of any name, data.pkl is the pickle and data/KEY holds a storage's bytes. */
#include <string.h>

#include "base/checked.h"
#include "base/endian.h"
#include "format/ranges.h"
#include "format/torch/reader.h"

#define PICKLE_NAME "data.pkl"

typedef struct {
    ingot_buffer *file;
    ingot_zip_directory *directory;
    ingot_inflater *inflater;
    const ingot_zip_member *pickle;
} archive;

/* The least deep one, as an exported program has further pickles below. NULL if there is none. */
static const ingot_zip_member *find_pickle(const ingot_zip_directory *directory) {
    const ingot_zip_member *found = NULL;
    for (const ingot_zip_member *m = directory->members; m < directory->members + directory->count; m++) {
        const bool is_pickle = ingot_zip_name_ends_with(m, PICKLE_NAME) &&
                               (m->name_length == strlen(PICKLE_NAME) || ingot_zip_name_ends_with(m, "/" PICKLE_NAME));
        if (is_pickle && (!found || m->name_length < found->name_length)) found = m;
    }
    return found;
}

bool ingot_torch_is_archive(const ingot_zip_directory *directory) {
    for (size_t i = 0; i < directory->count; i++) {
        if (ingot_zip_name_ends_with(&directory->members[i], ".npy")) return false;
    }
    return find_pickle(directory) != NULL;
}

/* How much of the member's name is the top folder and then `start`, or 0 if it does not begin so. */
static size_t length_through(const archive *a, const ingot_zip_member *member, const char *start) {
    const size_t top = a->pickle->name_length - strlen(PICKLE_NAME), length = top + strlen(start);
    return member->name_length >= length && memcmp(member->name, a->pickle->name, top) == 0 &&
                   memcmp(member->name + top, start, strlen(start)) == 0
               ? length
               : 0;
}

/* Reading all of it checks its CRC-32, unless PyTorch was told to write none. */
static ingot_status open_checked(const archive *a, const ingot_zip_member *member, ingot_buffer **out,
                                 ingot_error *err) {
    const ingot_zip_part whole = {0, member->size, true};
    if (member->method == INGOT_ZIP_DEFLATED)
        return ingot_zip_open_deflated(a->inflater, member, (size_t)(member - a->directory->members), whole, out, err);
    if (member->crc32 != 0 && member->size > 0) return ingot_zip_open_stored(a->file, member, whole, out, err);
    return ingot_buffer_slice(a->file, member->data_offset, member->size, out, err);
}

static ingot_status read_byte_order(const archive *a, const ingot_zip_member *member, bool *is_big, ingot_error *err) {
    char text[8] = "";
    ingot_buffer *bytes;
    INGOT_TRY(open_checked(a, member, &bytes, err));
    const ingot_status status = ingot_buffer_read(bytes, 0, text, ingot_min(member->size, sizeof text - 1), err);
    ingot_buffer_release(bytes);
    *is_big = strcmp(text, "big") == 0;
    if (status != INGOT_OK || *is_big || strcmp(text, "little") == 0) return status;
    return ingot_fail(err, INGOT_ERR_BAD_FILE, "the byte order is neither little nor big");
}

/* A stored one is a plain range of the file, so that it can be mapped. Only a check reads its CRC-32, as in PyTorch. */
static ingot_status add_storage(const archive *a, const ingot_zip_member *member, size_t key_start,
                                ingot_torch_reader *reader, ingot_error *err) {
    const size_t count = reader->keys.count;
    ingot_torch_storage *storage =
        ingot_torch_add_storage(reader, member->name + key_start, member->name_length - key_start);
    if (!storage) return ingot_fail_memory(err);
    if (reader->keys.count == count) return ingot_fail(err, INGOT_ERR_BAD_FILE, "duplicate name");
    storage->size = member->size;
    if (member->method == INGOT_ZIP_DEFLATED) return open_checked(a, member, &storage->unpacked, err);
    storage->offset = member->data_offset;
    return INGOT_OK;
}

static ingot_status read_pickle(const archive *a, ingot_pickle *out, ingot_error *err) {
    ingot_buffer *bytes;
    INGOT_TRY(open_checked(a, a->pickle, &bytes, err));
    uint64_t start = 0;
    const ingot_status status = ingot_pickle_parse(bytes, &start, out, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status read_member(const archive *a, const ingot_zip_member *member, ingot_torch_reader *reader,
                                ingot_error *err) {
    const size_t key_start = length_through(a, member, "data/");
    if (member == a->pickle) return read_pickle(a, &reader->pickle, err);
    if (key_start > 0 && key_start < member->name_length) return add_storage(a, member, key_start, reader, err);
    if (member->name_length == 0) return INGOT_OK;
    if (length_through(a, member, "byteorder") == member->name_length)
        return read_byte_order(a, member, &reader->is_big_endian, err);
    if (length_through(a, member, "constants.pkl") == member->name_length) {
        ingot_warn(&reader->model->notes, NULL,
                   "this is a TorchScript archive: its parameters are read, but not its code or that code's constants");
    }
    return INGOT_OK;
}

ingot_status ingot_torch_read_archive(const ingot_input *input, ingot_zip_directory *directory, ingot_model *model,
                                      ingot_error *err) {
    model->container = &ingot_torch;
    archive a = {input->bytes, directory, NULL, find_pickle(directory)};
    if (!ingot_zip_locate_aligned(a.file, directory)) INGOT_TRY(ingot_zip_locate_all(a.file, directory, err));
    INGOT_TRY(ingot_inflater_create(a.file, &a.inflater, err));
    ingot_torch_reader reader = {.input = input, .model = model};
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < directory->count; i++)
        status = ingot_in_member(&directory->members[i], read_member(&a, &directory->members[i], &reader, err), err);
    if (status == INGOT_OK) status = ingot_torch_list_tensors(&reader, err);
    ingot_torch_reader_free(&reader);
    ingot_inflater_release(a.inflater);
    return status;
}

/* ---- Checking */

static ingot_status add_checked(const archive *a, const ingot_zip_member *member, const char *path, ingot_model *model,
                                ingot_error *err) {
    ingot_buffer *bytes;
    ingot_tensor *tensor;
    INGOT_TRY(open_checked(a, member, &bytes, err));
    const ingot_status status = ingot_tensor_from_buffer(bytes, 0, INGOT_DTYPE_U8, &member->size, 1, &tensor, err);
    ingot_buffer_release(bytes);
    return status == INGOT_OK ? ingot_model_adopt(model, member->name, member->name_length, tensor, path, err) : status;
}

/* Deflated members are checked whenever they are read. An index, and the older form, have no checksums. */
ingot_status ingot_torch_list_checksummed(const ingot_input *input, ingot_model *model, ingot_error *err) {
    uint8_t signature[sizeof(uint32_t)];
    INGOT_TRY(ingot_buffer_read(input->bytes, 0, signature, sizeof signature, err));
    if (ingot_load_u32(signature) != INGOT_ZIP_LOCAL_HEADER) return INGOT_OK;
    ingot_zip_directory directory;
    const archive a = {.file = input->bytes, .directory = &directory};
    ingot_status status = ingot_zip_directory_read(a.file, &directory, err);
    if (status == INGOT_OK) status = ingot_zip_locate_all(a.file, &directory, err);
    for (size_t i = 0; status == INGOT_OK && i < directory.count; i++) {
        const ingot_zip_member *member = &directory.members[i];
        if (member->method == INGOT_ZIP_STORED && member->crc32 != 0)
            status = add_checked(&a, member, input->path, model, err);
    }
    ingot_zip_directory_free(&directory);
    return status;
}
