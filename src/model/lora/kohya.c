/* kohya's adapters for image models: one file, whose names are a network's tag and then a module's name, with
 * underscores for its dots. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "model/lora/adapter.h"

#define DOWN ".lora_down.weight"
#define UP ".lora_up.weight"
#define ALPHA ".alpha"

/* A file may hold one network alone, or several under these prefixes. */
static const struct {
    const char *tag, *prefixes[4];
} networks[] = {
    {"lora_unet_", {"model_diffusion_model_", "diffusion_model_", "unet_", "transformer_"}},
    {"lora_transformer_", {"model_diffusion_model_", "diffusion_model_", "transformer_"}},
    {"lora_te_", {"cond_stage_model_transformer_", "text_encoder_"}},
    {"lora_te1_", {"conditioner_embedders_0_transformer_", "text_encoder_"}},
    {"lora_te2_", {"text_encoder_2_"}},
    {"lora_te3_", {"text_encoder_3_"}},
};
enum { NETWORK_COUNT = INGOT_COUNT_OF(networks) };

/* ---- Names. diffusers and the original code name a U-Net's blocks differently, so both become the original's. */

/* Steps over `word` and then, with `number`, over a digit and its underscore. */
static bool take(const char **at, const char *word, int *number) {
    if (!ingot_starts_with(*at, word)) return false;
    const char *next = *at + strlen(word);
    if (number && (next[0] < '0' || next[0] > '9' || (next[1] != '_' && next[1] != '\0'))) return false;
    if (number) *number = *next++ - '0';
    *at = next + (number && *next);
    return true;
}

static const char *inside_resnet(const char *name) {
    static const char *const parts[][2] = {{"conv1", "in_layers_2"},
                                           {"conv2", "out_layers_3"},
                                           {"time_emb_proj", "emb_layers_1"},
                                           {"conv_shortcut", "skip_connection"}};
    for (size_t i = 0; i < INGOT_COUNT_OF(parts); i++) {
        if (strcmp(name, parts[i][0]) == 0) return parts[i][1];
    }
    return name;
}

static ingot_lora_name original_block(const char *name) {
    enum { BLOCKS_IN_LEVEL = 3 };
    const char *at = name;
    int level, number;
    if (take(&at, "mid_block_attentions_", &number)) return ingot_lora_name_of("middle_block_1_%s", at);
    if (take(&at, "mid_block_resnets_", &number))
        return ingot_lora_name_of("middle_block_%d_%s", 2 * number, inside_resnet(at));
    /* An upsampler is the second or third part of its block, by whether that has attention. */
    if (ingot_starts_with(name, "output_blocks_") &&
        (ingot_ends_with(name, "_1_conv") || ingot_ends_with(name, "_2_conv")))
        return ingot_lora_name_of("%.*s_conv", (int)(strlen(name) - strlen("_1_conv")), name);
    const bool is_down = take(&at, "down_blocks_", &level);
    if (!is_down && !take(&at, "up_blocks_", &level)) return ingot_lora_name_of("%s", name);
    const char *side = is_down ? "input" : "output";
    const int first = BLOCKS_IN_LEVEL * level + is_down;
    if (take(&at, "attentions_", &number)) return ingot_lora_name_of("%s_blocks_%d_1_%s", side, first + number, at);
    if (take(&at, "resnets_", &number))
        return ingot_lora_name_of("%s_blocks_%d_0_%s", side, first + number, inside_resnet(at));
    if (ingot_ends_with(at, "samplers_0_conv"))
        return ingot_lora_name_of("%s_blocks_%d_%s", side, first + 2, is_down ? "0_op" : "conv");
    return ingot_lora_name_of("%s", name);
}

static size_t prefix_length(const char *name) {
    size_t longest = 0;
    for (size_t i = 0; i < NETWORK_COUNT * INGOT_COUNT_OF(networks[0].prefixes); i++) {
        const char *prefix = networks[i % NETWORK_COUNT].prefixes[i / NETWORK_COUNT];
        if (prefix && ingot_starts_with(name, prefix)) longest = ingot_max(longest, strlen(prefix));
    }
    return longest;
}

static ingot_lora_name underscored(const char *name) {
    ingot_lora_name module = ingot_lora_name_of("%s", name);
    if (!ingot_ends_with(name, ".weight")) return module;
    module.text[strlen(name) - strlen(".weight")] = '\0';
    for (char *dot = module.text; (dot = strchr(dot, '.'));) *dot = '_';
    const size_t length = prefix_length(module.text);
    const char *rest = module.text + length;
    take(&rest, "text_model_", NULL); /* transformers 5 saves CLIP's text encoder without it. */
    return ingot_lora_name_of("%.*s%s", (int)length, module.text, original_block(rest).text);
}

/* ---- Reading */

typedef struct {
    ingot_adapter *adapter;
    const ingot_model *base;
    ingot_lora_lookup lookup;
    size_t modules[NETWORK_COUNT], fitting[NETWORK_COUNT];
} reader;

static size_t network_of(const char *name) {
    size_t network = 0;
    while (network < NETWORK_COUNT && !ingot_starts_with(name, networks[network].tag)) network++;
    return network;
}

static size_t find_target(const reader *r, const char *name) {
    const size_t network = network_of(name), start = strlen(networks[network].tag);
    const ingot_lora_name module = ingot_lora_name_of("%.*s", (int)(strlen(name) - strlen(DOWN) - start), name + start);
    size_t found = INGOT_NO_INDEX;
    for (size_t i = 0; i <= INGOT_COUNT_OF(networks[0].prefixes) && found == INGOT_NO_INDEX; i++) {
        const char *prefix = i < INGOT_COUNT_OF(networks[0].prefixes) ? networks[network].prefixes[i] : "";
        if (prefix)
            found = ingot_lora_lookup_find(
                &r->lookup, underscored(ingot_lora_name_of("%s%s.weight", prefix, module.text).text).text);
    }
    return found;
}

static ingot_status read_scale(const ingot_adapter *adapter, const char *name, size_t stem, uint64_t rank, float *out,
                               ingot_error *err) {
    const ingot_entry *entry = ingot_model_entry(adapter->file, ingot_lora_name_of("%.*s" ALPHA, (int)stem, name).text);
    double alpha = (double)rank;
    if (entry) {
        ingot_tensor *stored;
        INGOT_TRY(ingot_entry_tensor(entry, &stored, err));
        if (stored->elements == 1) INGOT_TRY(ingot_tensor_read(stored, 0, 1, INGOT_DTYPE_F64, &alpha, err));
        if (stored->elements != 1 || !isfinite(alpha))
            return ingot_fail(err, INGOT_ERR_BAD_FILE, "its alpha is not one finite number");
    }
    *out = (float)(alpha / (double)rank * adapter->weight);
    return INGOT_OK;
}

static ingot_status check_fit(const reader *r, const ingot_lora_change *sum, ingot_error *err) {
    if (sum->target == INGOT_NO_INDEX)
        return ingot_lora_fail_no_place(ingot_lora_name_of("%.*s", (int)strcspn(sum->name, "."), sum->name).text, err);
    ingot_tensor *target;
    INGOT_TRY(ingot_entry_tensor(&r->base->entries[sum->target], &target, err));
    return ingot_lora_check_sum(sum, r->base->entries[sum->target].info.name, target, err);
}

static ingot_status read_tensor(reader *r, const char *name, ingot_error *err) {
    const char *suffix = name + strcspn(name, ".");
    const size_t stem = (size_t)(suffix - name);
    if (network_of(name) == NETWORK_COUNT ||
        (strcmp(suffix, DOWN) != 0 && strcmp(suffix, UP) != 0 && strcmp(suffix, ALPHA) != 0))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is no part of a kind of LoRA that can be merged");
    ingot_tensor *down, *up;
    INGOT_TRY(ingot_adapter_tensor(r->adapter, name, stem, DOWN, true, &down, err));
    INGOT_TRY(ingot_adapter_tensor(r->adapter, name, stem, UP, true, &up, err));
    if (strcmp(suffix, DOWN) != 0) return INGOT_OK;
    ingot_lora_change sum = {.name = name, .target = find_target(r, name)};
    INGOT_TRY(ingot_adapter_set_factors(r->adapter, &sum, up, down, err));
    INGOT_TRY(read_scale(r->adapter, name, stem, down->shape[0], &sum.scale, err));
    r->modules[network_of(name)]++;
    r->fitting[network_of(name)] += check_fit(r, &sum, NULL) == INGOT_OK;
    return ingot_adapter_add(r->adapter, &sum, err);
}

/* A base that is one network alone takes that network's sums. Any other misfit is an error. */
static ingot_status leave_out_other_networks(reader *r, ingot_error *err) {
    bool is_alone = false;
    for (size_t i = 0; i < NETWORK_COUNT; i++) is_alone |= r->fitting[i] > 0;
    for (size_t i = 0; i < r->base->count; i++) is_alone &= !ingot_starts_with(r->base->entries[i].info.name, "cond");
    ingot_adapter *adapter = r->adapter;
    size_t kept = 0;
    for (const ingot_lora_change *sum = adapter->changes; sum < adapter->changes + adapter->count; sum++) {
        if (is_alone && r->fitting[network_of(sum->name)] == 0) continue;
        INGOT_TRY(ingot_in_tensor(sum->name, check_fit(r, sum, err), err));
        adapter->changes[kept++] = *sum;
    }
    adapter->count = kept;
    for (size_t i = 0; i < NETWORK_COUNT; i++) {
        if (r->modules[i] == 0 || r->fitting[i] > 0) continue;
        ingot_warn(adapter->notes, NULL,
                   "the adapter's %zu sum(s) named %s* are for another network than this base, and are left out",
                   r->modules[i], networks[i].tag);
    }
    return INGOT_OK;
}

ingot_status ingot_adapter_read_kohya(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err) {
    const ingot_model *file = adapter->file;
    reader r = {.adapter = adapter, .base = base->model};
    ingot_status status = ingot_lora_lookup_fill(&r.lookup, base->model, underscored, err);
    for (size_t i = 0; status == INGOT_OK && i < file->count; i++)
        status = ingot_in_tensor(file->entries[i].info.name, read_tensor(&r, file->entries[i].info.name, err), err);
    if (status == INGOT_OK) status = leave_out_other_networks(&r, err);
    ingot_lora_lookup_free(&r.lookup);
    return ingot_in_file(file->path, status, err);
}
