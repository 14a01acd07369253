/* From one numbered shard to its set. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "open/folder.h"
#include "open/sets.h"

/* STEM.EXTENSION.index.json, or for STEM.VARIANT.EXTENSION also STEM.EXTENSION.index.VARIANT.json. Some publishers
 * have the extension in place of a variant. `*out` is NULL if there is none. */
static ingot_status find_index(const ingot_source *source, const char *path, char **out, ingot_error *err) {
    char *whole = ingot_part_whole(path);
    if (!whole) return ingot_fail_memory(err);
    const char *variant = strchr(ingot_path_name(whole), '.'), *extension = strrchr(ingot_path_name(whole), '.');
    *out = ingot_format_text("%s" INGOT_SAFETENSORS_INDEX_SUFFIX, whole);
    if (*out && variant != extension && !ingot_source_has(source, *out)) {
        const int variant_length = (int)(extension - variant);
        free(*out);
        *out =
            ingot_format_text("%.*s%s.index%.*s.json", (int)(variant - whole), whole, extension,
                              strncmp(variant, extension, (size_t)variant_length) == 0 ? 0 : variant_length, variant);
    }
    free(whole);
    if (!*out) return ingot_fail_memory(err);
    if (ingot_source_has(source, *out)) return INGOT_OK;
    free(*out);
    *out = NULL;
    return INGOT_OK;
}

/* A name such as "epoch-3-of-10" may well be a whole model's. */
bool ingot_is_numbered_shard(const char *path, ingot_model *file) {
    enum { FIRST_OF_FIVE_DIGITS = 10000 };
    size_t number, count;
    if (!ingot_has_hf_shards(file->container) || !ingot_part_numbers(path, &number, &count)) return false;
    if (ingot_part_is_padded(path) || count >= FIRST_OF_FIVE_DIGITS) return true;
    char *whole = ingot_part_whole(path), *index = NULL;
    const bool is_shard = !whole || ingot_is_usual_weights_name(ingot_path_name(whole)) ||
                          find_index(file->source, path, &index, NULL) != INGOT_OK || index;
    free(index);
    free(whole);
    if (!is_shard && count > 1)
        ingot_warn(&file->notes, NULL, "it is named as part %zu of %zu, but has no index, so it is read alone", number,
                   count);
    return is_shard;
}

static bool has_sibling(const ingot_source *source, const char *path, size_t number) {
    char *sibling = ingot_find_sibling(source, path, number);
    const bool is_there = !sibling || ingot_source_has(source, sibling);
    free(sibling);
    return is_there;
}

static ingot_status add_numbered(const char *given, size_t number, bool is_first, ingot_model *set, ingot_error *err) {
    char *path = ingot_find_sibling(set->source, given, number);
    ingot_model *shard = NULL;
    ingot_status status = path ? ingot_open_part(set, path, given, &shard, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = ingot_join_shard(set, shard, is_first, err);
    ingot_model_close(shard);
    free(path);
    return status;
}

/* Of the sets that count from 0, some end at their count and some before it. */
static ingot_status open_by_numbers(const char *path, ingot_model *set, ingot_error *err) {
    size_t number, last;
    ingot_part_numbers(path, &number, &last);
    const size_t first = has_sibling(set->source, path, 0) ? 0 : 1;
    if (first == 0 && last > 0 && !has_sibling(set->source, path, last)) {
        ingot_warn(&set->notes, NULL, "the shards count from 0 and have no index, so %zu is taken for the last",
                   --last);
    }
    for (size_t i = first; i <= last; i++) INGOT_TRY(add_numbered(path, i, i == first, set, err));
    return INGOT_OK;
}

static ingot_status open_whole(const char *path, const char *index, ingot_model *set, ingot_error *err) {
    if (index && ingot_index_is_stale(set->source, index)) index = NULL;
    INGOT_TRY(index ? ingot_open_index(index, set, err) : open_by_numbers(path, set, err));
    if (ingot_model_reads(set, path)) return INGOT_OK;
    return ingot_in_file(
        path,
        ingot_fail(err, INGOT_ERR_BAD_FILE,
                   "shard mismatch: it is not part of the set that %.300s gives; rename it to open it alone",
                   index ? index : "its name"),
        err);
}

ingot_status ingot_open_numbered_shards(const char *path, const ingot_model *shard, ingot_model *set,
                                        ingot_error *err) {
    char *index;
    INGOT_TRY(find_index(set->source, path, &index, err));
    set->container = shard->container;
    const ingot_status status = open_whole(path, index, set, err);
    free(index);
    return status;
}
