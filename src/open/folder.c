/* Finding the weights in a model folder. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "open/sets.h"
#include "source/load.h"

static bool is_index(const char *name) {
    return ingot_path_has_extension(name, ".safetensors" INGOT_SAFETENSORS_INDEX_SUFFIX);
}
static bool is_usual_index(const char *name) {
    return strcmp(name, "model.safetensors" INGOT_SAFETENSORS_INDEX_SUFFIX) == 0;
}
static bool is_usual_file(const char *name) { return strcmp(name, "model.safetensors") == 0; }
static bool is_safetensors(const char *name) { return ingot_container_for_extension(name) == &ingot_safetensors; }
static bool is_usual_shard(const char *name) {
    return strncmp(name, "model-", strlen("model-")) == 0 && is_safetensors(name);
}
static bool is_container(const char *name) { return ingot_container_for_extension(name) != NULL; }

static bool is_pickle(const char *name) {
    return ingot_path_has_extension(name, ".pt") || ingot_path_has_extension(name, ".pth") ||
           ingot_path_has_extension(name, ".ckpt") ||
           (strncmp(name, "pytorch_model", strlen("pytorch_model")) == 0 && ingot_path_has_extension(name, ".bin"));
}

static bool are_parts_of_one_set(const char *a, const char *b) {
    size_t number, counts[2];
    if (!ingot_part_numbers(a, &number, &counts[0]) || !ingot_part_numbers(b, &number, &counts[1]) ||
        counts[0] != counts[1])
        return false;
    char *wholes[] = {ingot_part_whole(a), ingot_part_whole(b)};
    const bool same = wholes[0] && wholes[1] && strcmp(wholes[0], wholes[1]) == 0;
    free(wholes[0]);
    free(wholes[1]);
    return same;
}

/* The first kind of file that the folder has decides, and there must be just one model of that kind. */
static ingot_status choose(char *const *names, size_t count, const char **out, ingot_error *err) {
    static bool (*const kinds[])(const char *) = {is_usual_index, is_usual_file,  is_index,
                                                  is_usual_shard, is_safetensors, is_container};
    *out = NULL;
    for (size_t kind = 0; kind < INGOT_COUNT_OF(kinds) && !*out; kind++) {
        for (size_t i = 0; i < count; i++) {
            if (!kinds[kind](names[i])) continue;
            if (*out && !are_parts_of_one_set(*out, names[i])) {
                return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                  "the folder holds more than one model, such as %s and %s; name the file", *out,
                                  names[i]);
            }
            if (!*out) *out = names[i];
        }
    }
    for (size_t i = 0; i < count && !*out; i++) {
        if (!is_pickle(names[i])) continue;
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "the folder's weights (%s) are a Python pickle, which is never evaluated because it can run "
                          "code; use the model's safetensors files",
                          names[i]);
    }
    return *out ? INGOT_OK
                : ingot_fail(err, INGOT_ERR_NOT_FOUND,
                             "the folder holds no model: found no model.safetensors, shard index or other weights");
}

static ingot_status find_in(const ingot_source *source, const char *folder, char **out, ingot_error *err) {
    ingot_name_list files;
    INGOT_TRY(ingot_source_list(source, folder, &files, err));
    const char *name;
    ingot_status status = choose(files.names, files.count, &name, err);
    if (status == INGOT_OK && !(*out = ingot_path_join(folder, name))) status = ingot_fail_memory(err);
    ingot_name_list_free(&files);
    return ingot_in_file(folder, status, err);
}

/* A repository in a Hugging Face cache keeps the name of its current snapshot in a file. */
static ingot_status find_in_snapshot(const ingot_source *source, const char *folder, const char *reference, char **out,
                                     ingot_error *err) {
    enum { LONGEST_REVISION = 256 };
    char *revision, *snapshot = NULL;
    size_t length;
    INGOT_TRY(ingot_load_text(source, reference, LONGEST_REVISION, &revision, &length, err));
    revision[strcspn(revision, "\n")] = '\0';
    char *snapshots = ingot_path_join(folder, "snapshots");
    ingot_status status = ingot_in_file(reference, ingot_path_check_inside(revision, err), err);
    if (snapshots) snapshot = ingot_path_join(snapshots, revision);
    if (status == INGOT_OK) status = snapshot ? find_in(source, snapshot, out, err) : ingot_fail_memory(err);
    free(snapshot);
    free(snapshots);
    free(revision);
    return status;
}

ingot_status ingot_find_weights(const ingot_source *source, const char *folder, char **out, ingot_error *err) {
    *out = NULL;
    char *reference = ingot_path_join(folder, "refs/main");
    if (!reference) return ingot_fail_memory(err);
    const ingot_status status = ingot_source_has(source, reference)
                                    ? find_in_snapshot(source, folder, reference, out, err)
                                    : find_in(source, folder, out, err);
    free(reference);
    return status;
}
