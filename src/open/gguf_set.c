/* Split GGUF sets, whose parts are found by name and checked by their split keys. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/gguf/gguf.h"
#include "format/part_name.h"
#include "open/sets.h"

static uint64_t count_at(const ingot_model *file, const char *key, uint64_t otherwise) {
    ingot_metadata_get_count(&file->metadata, key, &otherwise);
    return otherwise;
}

bool ingot_is_gguf_part(const ingot_model *file) {
    return file->container == &ingot_gguf && count_at(file, INGOT_GGUF_PART_COUNT_KEY, 0) > 1;
}

static ingot_status check_numbers(const char *path, const ingot_model *part, size_t number, size_t count,
                                  ingot_error *err) {
    const uint64_t own_number = count_at(part, INGOT_GGUF_PART_NUMBER_KEY, 0) + 1,
                   own_count = count_at(part, INGOT_GGUF_PART_COUNT_KEY, 1);
    if (own_number == number && own_count == count && number <= count) return INGOT_OK;
    return ingot_in_file(
        path,
        ingot_fail(
            err, INGOT_ERR_BAD_FILE,
            "shard mismatch: it is named as part %zu of %zu, but its split.no and split.count make it part %" PRIu64
            " of %" PRIu64 "; give it its own name again",
            number, count, own_number, own_count),
        err);
}

static ingot_status add_part(const char *given, size_t number, size_t count, ingot_model *set, ingot_error *err) {
    char *path = ingot_find_sibling(set->source, given, number);
    ingot_model *part = NULL;
    ingot_status status = path ? ingot_open_part(set, path, given, &part, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = check_numbers(path, part, number, count, err);
    if (status == INGOT_OK) status = ingot_join_part(set, part, number == 1, err);
    ingot_model_close(part);
    free(path);
    return status;
}

ingot_status ingot_open_gguf_set(const char *path, const ingot_model *part, ingot_model *set, ingot_error *err) {
    size_t number, count;
    if (!ingot_part_numbers(path, &number, &count)) {
        return ingot_in_file(
            path,
            ingot_fail(err, INGOT_ERR_NOT_FOUND,
                       "it is one part of a split model, and the others are missing; name it NAME-%05" PRIu64
                       "-of-%05" PRIu64 ".gguf, beside them",
                       count_at(part, INGOT_GGUF_PART_NUMBER_KEY, 0) + 1, count_at(part, INGOT_GGUF_PART_COUNT_KEY, 0)),
            err);
    }
    INGOT_TRY(check_numbers(path, part, number, count, err));
    set->container = &ingot_gguf;
    for (size_t i = 1; i <= count; i++) INGOT_TRY(add_part(path, i, count, set, err));
    const uint64_t total = count_at(set, INGOT_GGUF_TOTAL_TENSORS_KEY, set->count);
    if (total == set->count) return INGOT_OK;
    return ingot_in_file(path,
                         ingot_fail(err, INGOT_ERR_BAD_FILE,
                                    "shard mismatch: the parts hold %zu tensors, but " INGOT_GGUF_TOTAL_TENSORS_KEY
                                    " is %" PRIu64,
                                    set->count, total),
                         err);
}
