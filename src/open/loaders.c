/* Which of a folder's files holds its weights. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "base/words.h"
#include "format/part_name.h"
#include "format/safetensors/safetensors.h"
#include "format/torch/torch.h"
#include "open/folder.h"
#include "open/sets.h"

enum { MOST_NAMES = 4 };

/* Each loader takes the first of its names that is there. */
static const struct {
    const char *stem, *safetensors, *names[MOST_NAMES];
} loaders[] = {
    [INGOT_LOADER_TRANSFORMERS] = {"model",
                                   "model.safetensors",
                                   {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                    "pytorch_model.bin.index.json"}},
    [INGOT_LOADER_DIFFUSERS] = {"diffusion_pytorch_model",
                                "diffusion_pytorch_model.safetensors",
                                {"diffusion_pytorch_model.safetensors.index.json",
                                 "diffusion_pytorch_model.safetensors", "diffusion_pytorch_model.bin",
                                 "diffusion_pytorch_model.bin.index.json"}},
    [INGOT_LOADER_PEFT] = {"adapter_model",
                           "adapter_model.safetensors",
                           {"adapter_model.safetensors", "adapter_model.bin"}},
};

const char *ingot_weights_name_for(const char *path) {
    size_t loader = INGOT_COUNT_OF(loaders) - 1;
    while (loader > 0 && !ingot_starts_with(ingot_path_name(path), loaders[loader].stem)) loader--;
    return loaders[loader].safetensors;
}

static const char *usual_among(const ingot_name_list *files, size_t loader) {
    for (size_t i = 0; i < MOST_NAMES && loaders[loader].names[i]; i++) {
        for (size_t k = 0; k < files->count; k++) {
            if (strcmp(files->names[k], loaders[loader].names[i]) == 0) return files->names[k];
        }
    }
    return NULL;
}

bool ingot_is_usual_weights_name(const char *name) {
    const ingot_name_list one = {(char **)&name, 1, 1};
    for (size_t loader = 0; loader < INGOT_COUNT_OF(loaders); loader++) {
        if (usual_among(&one, loader)) return true;
    }
    return false;
}

/* ---- Other names */

/* A variant's name goes before or after "index". */
static bool is_index_of(const char *name, const char *extension) {
    const char *rest = strstr(name, extension);
    return rest && strstr(rest, ".index.") && ingot_path_has_extension(name, ".json");
}

static bool is_safetensors_index(const char *name) { return is_index_of(name, ".safetensors."); }
static bool is_torch_index(const char *name) { return is_index_of(name, ".bin."); }
bool ingot_is_index_name(const char *name) { return is_safetensors_index(name) || is_torch_index(name); }

static bool is_adapter(const char *name) { return ingot_starts_with(name, loaders[INGOT_LOADER_PEFT].stem); }
static bool is_container(const char *name) { return ingot_container_for_extension(name) && !is_adapter(name); }
static bool is_safetensors(const char *name) {
    return ingot_container_for_extension(name) == &ingot_safetensors && !is_adapter(name);
}
static bool is_usual_shard(const char *name) { return ingot_starts_with(name, "model-") && is_safetensors(name); }
static bool is_torch_variant(const char *name) {
    return strstr(name, "pytorch_model") && ingot_torch_has_extension(name);
}

/* A trainer leaves its own state beside the weights. */
static bool is_torch(const char *name) {
    return ingot_torch_has_extension(name) && !is_adapter(name) &&
           !ingot_lists_word("training_args* optimizer* scheduler* rng_state* random_states* scaler* trainer_state*",
                             name);
}

static bool is_other_adapter(const char *name) {
    return is_adapter(name) && (ingot_container_for_extension(name) || ingot_torch_has_extension(name));
}

static bool are_parts_of_one_set(const char *a, const char *b) {
    if (ingot_is_slice_name(a) && ingot_is_slice_name(b)) return true;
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

static ingot_status only_of_kind(const ingot_name_list *files, bool (*is_of_kind)(const char *), const char **out,
                                 ingot_error *err) {
    for (size_t i = 0; i < files->count; i++) {
        const char *name = files->names[i];
        if (!is_of_kind(name)) continue;
        if (*out && !are_parts_of_one_set(*out, name)) {
            return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                              "the folder holds more than one model, such as %s and %s; name the file", *out, name);
        }
        if (!*out) *out = name;
    }
    return INGOT_OK;
}

/* An adapter comes last unless the folder is PEFT's, as it may lie beside a base of any name. */
ingot_status ingot_choose_weights(const ingot_name_list *files, ingot_loader loader, const char **out,
                                  ingot_error *err) {
    static bool (*const kinds[])(const char *) = {is_safetensors_index, is_usual_shard,   is_safetensors, is_container,
                                                  is_torch_index,       is_torch_variant, is_torch};
    *out = usual_among(files, loader);
    for (size_t other = 0; other < INGOT_LOADER_PEFT && !*out; other++) *out = usual_among(files, other);
    for (size_t kind = 0; kind < INGOT_COUNT_OF(kinds) && !*out; kind++)
        INGOT_TRY(only_of_kind(files, kinds[kind], out, err));
    if (!*out) *out = usual_among(files, INGOT_LOADER_PEFT);
    return *out ? INGOT_OK : only_of_kind(files, is_other_adapter, out, err);
}
