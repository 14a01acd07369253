/* Storages, and the types of their elements. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "base/text.h"
#include "dtype/dtype.h"
#include "format/torch/reader.h"

#define NO_DTYPE ((ingot_dtype)INGOT_DTYPE_COUNT)

/* Newer types have no class of storage: their tensors name them, over untyped bytes. */
static const struct {
    const char *type, *storage_class;
    size_t width;
    ingot_dtype dtype;
} types[] = {
    {"torch.bfloat16", ".BFloat16Storage", 2, INGOT_DTYPE_BF16},
    {"torch.float32", ".FloatStorage", 4, INGOT_DTYPE_F32},
    {"torch.float16", ".HalfStorage", 2, INGOT_DTYPE_F16},
    {"torch.float64", ".DoubleStorage", 8, INGOT_DTYPE_F64},
    {"torch.int64", ".LongStorage", 8, INGOT_DTYPE_I64},
    {"torch.int32", ".IntStorage", 4, INGOT_DTYPE_I32},
    {"torch.int16", ".ShortStorage", 2, INGOT_DTYPE_I16},
    {"torch.int8", ".CharStorage", 1, INGOT_DTYPE_I8},
    {"torch.uint8", ".ByteStorage", 1, INGOT_DTYPE_U8},
    {"torch.uint8", "UntypedStorage", 1, INGOT_DTYPE_U8},
    {"torch.bool", ".BoolStorage", 1, INGOT_DTYPE_BOOL},
    {"torch.complex64", ".ComplexFloatStorage", 8, INGOT_DTYPE_C64},
    {"torch.complex128", ".ComplexDoubleStorage", 16, INGOT_DTYPE_C128},
    {"torch.qint8", ".QInt8Storage", 1, NO_DTYPE},
    {"torch.quint8", ".QUInt8Storage", 1, NO_DTYPE},
    {"torch.qint32", ".QInt32Storage", 4, NO_DTYPE},
    {"torch.quint4x2", ".QUInt4x2Storage", 1, NO_DTYPE},
    {"torch.quint2x4", ".QUInt2x4Storage", 1, NO_DTYPE},
    {"torch.uint16", NULL, 2, INGOT_DTYPE_U16},
    {"torch.uint32", NULL, 4, INGOT_DTYPE_U32},
    {"torch.uint64", NULL, 8, INGOT_DTYPE_U64},
    {"torch.float8_e4m3fn", NULL, 1, INGOT_DTYPE_F8_E4M3},
    {"torch.float8_e4m3fnuz", NULL, 1, INGOT_DTYPE_F8_E4M3_FNUZ},
    {"torch.float8_e5m2", NULL, 1, INGOT_DTYPE_F8_E5M2},
    {"torch.float8_e5m2fnuz", NULL, 1, INGOT_DTYPE_F8_E5M2_FNUZ},
    {"torch.float8_e8m0fnu", NULL, 1, INGOT_DTYPE_F8_E8M0},
    {"torch.float4_e2m1fn_x2", NULL, 1, INGOT_DTYPE_F4_E2M1},
};

bool ingot_torch_type(const char *type, size_t *width, ingot_dtype *dtype) {
    for (size_t i = 0; i < INGOT_COUNT_OF(types); i++) {
        if (strcmp(types[i].type, type) != 0) continue;
        *width = types[i].width;
        *dtype = types[i].dtype;
        return *dtype != NO_DTYPE;
    }
    return false;
}

/* The class's module varies: torch, torch.cuda or torch.storage. */
static ingot_status find_class(const char *name, size_t *row, ingot_error *err) {
    for (*row = 0; *row < INGOT_COUNT_OF(types) && types[*row].storage_class; ++*row) {
        if (ingot_starts_with(name, "torch.") && ingot_ends_with(name, types[*row].storage_class)) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED_DTYPE, "unknown type of storage: %.100s", name);
}

static bool read_bytes(const ingot_pickled *elements, size_t width, uint64_t *out) {
    return ingot_pickled_count(elements, out) && ingot_checked_mul(*out, width, out);
}

/* The id is ("storage", class, key, device, elements), and in older files then None or (key, first, elements). */
ingot_status ingot_torch_read_reference(const ingot_pickled *persistent, ingot_torch_reference *out, ingot_error *err) {
    const ingot_pickled *id = ingot_pickled_is(persistent, INGOT_PICKLED_PERSISTENT) ? persistent->arguments : NULL;
    const ingot_pickled *storage_class = ingot_pickled_at(id, 1), *view = ingot_pickled_at(id, 5);
    *out = (ingot_torch_reference){.key = ingot_pickled_at(id, 2)};
    if (!ingot_pickled_says(ingot_pickled_at(id, 0), INGOT_PICKLED_TEXT, "storage") ||
        !ingot_pickled_is(storage_class, INGOT_PICKLED_GLOBAL) || !ingot_pickled_is(out->key, INGOT_PICKLED_TEXT))
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "damaged pickle: it refers to a storage in an unknown way");
    size_t row;
    INGOT_TRY(find_class(storage_class->text, &row, err));
    out->type = types[row].type;
    out->width = types[row].width;
    bool is_sound = read_bytes(ingot_pickled_at(id, 4), out->width, &out->size);
    out->length = out->size;
    if (is_sound && view && view->kind != INGOT_PICKLED_NONE) {
        is_sound = read_bytes(ingot_pickled_at(view, 1), out->width, &out->start) &&
                   read_bytes(ingot_pickled_at(view, 2), out->width, &out->length) &&
                   ingot_range_fits(out->start, out->length, out->size);
    }
    return is_sound
               ? INGOT_OK
               : ingot_fail(err, INGOT_ERR_BAD_FILE, "the size of storage '%.100s' is out of range", out->key->text);
}

ingot_torch_storage *ingot_torch_add_storage(ingot_torch_reader *reader, const char *key, size_t length) {
    const size_t count = reader->keys.count;
    ingot_torch_storage *storages = ingot_grow(reader->storages, &reader->capacity, count + 1, sizeof *storages);
    if (storages) reader->storages = storages;
    if (!storages || !ingot_name_index_reserve(&reader->keys, count + 1)) return NULL;
    storages[count] = (ingot_torch_storage){0};
    return &storages[ingot_name_index_add(&reader->keys, key, length, count)];
}

ingot_torch_storage *ingot_torch_find_storage(const ingot_torch_reader *reader, const ingot_pickled *key) {
    if (!ingot_pickled_is(key, INGOT_PICKLED_TEXT)) return NULL;
    const size_t index = ingot_name_index_find(&reader->keys, key->text, key->count);
    return index == INGOT_NO_INDEX ? NULL : &reader->storages[index];
}

void ingot_torch_reader_free(ingot_torch_reader *reader) {
    for (size_t i = 0; i < reader->keys.count; i++) ingot_buffer_release(reader->storages[i].unpacked);
    free(reader->storages);
    ingot_name_index_free(&reader->keys);
    ingot_pickle_free(&reader->pickle);
}
