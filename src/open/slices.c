/* Meta's consolidated.NN.pth: a file for each GPU that the model ran on, with a slice of every tensor. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/join.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/settings.h"
#include "base/text.h"
#include "format/torch/torch.h"
#include "open/sets.h"
#include "source/load.h"

#define STEM "consolidated."

enum { DIGITS = 2, MAX_SLICES = 100, REPEATED = -1 };

typedef struct {
    ingot_model *files[MAX_SLICES];
    size_t count;
    uint64_t width; /* Of the model: that of its last norm, which every slice has whole. */
} slices;

bool ingot_is_slice_name(const char *name) {
    return ingot_starts_with(name, STEM) && strspn(name + strlen(STEM), "0123456789") == DIGITS &&
           name[strlen(STEM) + DIGITS] == '.' && ingot_torch_has_extension(name);
}

bool ingot_is_slice(const char *path, const ingot_model *file) {
    return file->container == &ingot_torch && !file->is_raw && ingot_is_slice_name(ingot_path_name(path));
}

static const char *renumber(char *path, size_t number) {
    char *digits = (char *)ingot_path_name(path) + strlen(STEM);
    digits[0] = (char)('0' + number / 10);
    digits[1] = (char)('0' + number % 10);
    return path;
}

/* They end at the last number that is there, so that a gap is an error. `path` is a copy of `given` to work in. */
static ingot_status open_files(const char *given, char *path, const ingot_model *set, slices *s, ingot_error *err) {
    size_t count = MAX_SLICES;
    while (count > 1 && !ingot_source_has(set->source, renumber(path, count - 1))) count--;
    for (; s->count < count; s->count++)
        INGOT_TRY(ingot_open_part(set, renumber(path, s->count), given, &s->files[s->count], err));
    return INGOT_OK;
}

static ingot_status find_axis(const slices *s, const ingot_tensor_info *info, int *axis, ingot_error *err) {
    static const struct {
        const char *ending;
        int axis;
    } rules[] = {{".attention.wq.weight", 0},    {".attention.wk.weight", 0},    {".attention.wv.weight", 0},
                 {".attention.wo.weight", 1},    {".feed_forward.w1.weight", 0}, {".feed_forward.w2.weight", 1},
                 {".feed_forward.w3.weight", 0}, {"norm.weight", REPEATED},      {"rope.freqs", REPEATED}};
    /* Llama 3 cuts its embedding by tokens, and the earlier ones by width. */
    const bool is_embedding = strcmp(info->name, "tok_embeddings.weight") == 0;
    *axis = is_embedding && ingot_info_columns(info) != s->width;
    if (info->rank == 2 && (is_embedding || strcmp(info->name, "output.weight") == 0)) return INGOT_OK;
    for (size_t i = 0; i < INGOT_COUNT_OF(rules); i++) {
        *axis = rules[i].axis;
        if (ingot_ends_with(info->name, rules[i].ending) && info->rank == (*axis == REPEATED ? 1 : 2)) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                      "it is not known how its slices join, as it is not one of Llama's; --raw opens one file alone");
}

static ingot_status find_parts(const slices *s, const ingot_tensor_info *info, ingot_tensor **parts, ingot_error *err) {
    for (size_t i = 0; i < s->count; i++) {
        const ingot_entry *entry = ingot_model_entry(s->files[i], info->name);
        if (!entry || s->files[i]->count != s->files[0]->count || entry->info.dtype != info->dtype ||
            !ingot_same_shape(entry->info.shape, entry->info.rank, info->shape, info->rank)) {
            return ingot_in_file(
                s->files[i]->path,
                ingot_fail(err, INGOT_ERR_BAD_FILE, "shard mismatch: its tensors are not like the first slice's"), err);
        }
        INGOT_TRY(ingot_entry_tensor(entry, &parts[i], err));
    }
    return INGOT_OK;
}

static ingot_status join_tensor(const slices *s, const ingot_entry *entry, ingot_model *set, ingot_error *err) {
    int axis;
    ingot_tensor *parts[MAX_SLICES] = {0}, *joined;
    INGOT_TRY(ingot_in_entry(entry, find_axis(s, &entry->info, &axis, err), err));
    INGOT_TRY(find_parts(s, &entry->info, parts, err));
    if (axis == REPEATED) {
        joined = ingot_tensor_retain(parts[0]);
    } else {
        INGOT_TRY(ingot_in_entry(entry, ingot_tensor_concatenate(parts, s->count, (size_t)axis, &joined, err), err));
    }
    return ingot_model_adopt(set, entry->info.name, strlen(entry->info.name), joined, entry->file, err);
}

static ingot_status join_files(slices *s, ingot_model *set, ingot_error *err) {
    const ingot_entry *norm = ingot_model_entry(s->files[0], "norm.weight");
    s->width = norm ? ingot_info_columns(&norm->info) : 0;
    for (size_t i = 0; i < s->files[0]->count; i++) INGOT_TRY(join_tensor(s, &s->files[0]->entries[i], set, err));
    for (size_t i = 0; i < s->count; i++) {
        ingot_model *file = s->files[i];
        while (file->count > 0) ingot_tensor_release(file->entries[--file->count].tensor);
        INGOT_TRY(ingot_model_absorb(set, file, err));
    }
    return INGOT_OK;
}

/* Nothing says how many slices there are, but the queries of all heads are as wide as the model, unless params.json
 * gives the heads a size of their own. */
static ingot_status check_none_missing(const char *path, const slices *s, const ingot_model *set, ingot_error *err) {
    const ingot_entry *queries = ingot_model_entry(set, "layers.0.attention.wq.weight");
    if (!queries || queries->info.rank != 2) return INGOT_OK;
    char *params_path = ingot_path_beside(path, "params.json");
    ingot_json_document params = {0};
    const ingot_status status =
        params_path ? ingot_load_settings(set->source, params_path, &params, err) : ingot_fail_memory(err);
    uint64_t heads, head_width, wanted = queries->info.shape[1];
    if (ingot_json_count(ingot_setting(params.root, "n_heads"), &heads) &&
        ingot_json_count(ingot_setting(params.root, "head_dim"), &head_width))
        wanted = heads * head_width;
    ingot_json_free(&params);
    free(params_path);
    if (status != INGOT_OK || queries->info.shape[0] >= wanted) return status;
    return ingot_in_file(path,
                         ingot_fail(err, INGOT_ERR_NOT_FOUND,
                                    "the slice " STEM "%02zu is missing: those before it have %" PRIu64
                                    " of the %" PRIu64 " rows of tensor '%s'; --raw opens one file alone",
                                    s->count, queries->info.shape[0], wanted, queries->info.name),
                         err);
}

ingot_status ingot_open_slices(const char *path, ingot_model *set, ingot_error *err) {
    slices s = {0};
    char *numbered = strdup(path);
    set->container = &ingot_torch;
    ingot_status status = numbered ? open_files(path, numbered, set, &s, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = s.count > 1 ? join_files(&s, set, err) : ingot_model_absorb(set, s.files[0], err);
    if (status == INGOT_OK) status = check_none_missing(path, &s, set, err);
    for (size_t i = 0; i < s.count; i++) ingot_model_close(s.files[i]);
    free(numbered);
    return status;
}
