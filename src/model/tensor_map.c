#include "model/tensor_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "layout/shape.h"
#include "model/rope.h"
#include "tensor/kinds.h"

typedef struct {
    const ingot_config *config;
    bool to_llama;
    const ingot_model *from;
    ingot_model *to;
    bool *is_taken; /* For each tensor of `from`. */
} mapping;

/* One tensor that a rule stands for. */
typedef struct {
    const ingot_tensor_rule *rule;
    bool is_bias;
    char llama[96], hf[128];
} slot;

static slot slot_of(const ingot_family *family, const ingot_tensor_rule *rule, uint64_t layer, bool is_bias) {
    slot s = {.rule = rule, .is_bias = is_bias};
    const char *suffix = is_bias ? "bias" : "weight", *base = rule->flags & INGOT_RULE_HEAD ? "" : family->base_prefix;
    if (rule->flags & INGOT_RULE_IN_LAYERS) {
        snprintf(s.llama, sizeof s.llama, "blk.%" PRIu64 ".%s.%s", layer, rule->llama, suffix);
        snprintf(s.hf, sizeof s.hf, "%s%s%" PRIu64 ".%s.%s", base, family->layer_prefix, layer, rule->hf, suffix);
    } else {
        snprintf(s.llama, sizeof s.llama, "%s.%s", rule->llama, suffix);
        snprintf(s.hf, sizeof s.hf, "%s%s.%s", base, rule->hf, suffix);
    }
    return s;
}

/* A checkpoint that was saved from the base model lacks the prefix. */
static const ingot_entry *find_source(const mapping *m, const slot *s) {
    if (!m->to_llama) return ingot_model_entry(m->from, s->llama);
    const char *prefix = m->config->architecture->family->base_prefix;
    const ingot_entry *entry = ingot_model_entry(m->from, s->hf);
    return entry || !ingot_starts_with(s->hf, prefix) ? entry : ingot_model_entry(m->from, s->hf + strlen(prefix));
}

static bool is_transposed(const slot *s) { return !s->is_bias && (s->rule->flags & INGOT_RULE_TRANSPOSED); }

static ingot_status check_source(const mapping *m, const slot *s, const ingot_tensor_info *info, ingot_error *err) {
    if (!ingot_dtype_is_float(info->dtype) && !ingot_dtype_is_quantized(info->dtype))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "a weight cannot be %s", ingot_dtype_name(info->dtype));
    const uint64_t rows = m->config->sizes[s->rule->rows], columns = m->config->sizes[s->rule->columns];
    const bool is_flipped = m->to_llama && is_transposed(s);
    const uint64_t shape[] = {is_flipped ? columns : rows, is_flipped ? rows : columns};
    const size_t rank = s->is_bias || s->rule->columns == INGOT_SIZE_NONE ? 1 : 2;
    if (info->rank == rank && memcmp(info->shape, shape, rank * sizeof *shape) == 0) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "its shape is %s, but %s makes it %s",
                      ingot_format_shape(info->shape, info->rank).text,
                      m->to_llama ? INGOT_CONFIG_FILE : "the metadata", ingot_format_shape(shape, rank).text);
}

/* Within each head, llama.cpp's row 2i + j is transformers' row j * half + i. */
static ingot_status reorder_rotary_rows(const mapping *m, ingot_tensor *tensor, ingot_tensor **out, ingot_error *err) {
    const uint64_t head_width = m->config->sizes[INGOT_SIZE_HEAD_WIDTH], half = head_width / 2;
    const uint64_t radixes[] = {ingot_tensor_shape(tensor)[0] / head_width, m->to_llama ? half : 2,
                                m->to_llama ? 2 : half};
    const uint64_t order[] = {0, 2, 1};
    return ingot_digit_permutation_new(
        tensor, &(ingot_digit_permutation){.digit_count = 3, .radixes = radixes, .order = order}, out, err);
}

static ingot_status add_view(const mapping *m, const slot *s, const ingot_entry *source, ingot_tensor *tensor,
                             ingot_error *err) {
    INGOT_TRY(check_source(m, s, &source->info, err));
    ingot_tensor *view;
    if (is_transposed(s)) {
        INGOT_TRY(ingot_tensor_transpose(tensor, 0, 1, &view, err));
    } else if (s->rule->flags & INGOT_RULE_ROTARY) {
        INGOT_TRY(reorder_rotary_rows(m, tensor, &view, err));
    } else {
        view = ingot_tensor_retain(tensor);
    }
    const char *name = m->to_llama ? s->llama : s->hf;
    INGOT_TRY(ingot_model_adopt(m->to, name, strlen(name), view, source->file, err));
    ingot_tensor_info *info = &m->to->entries[m->to->count - 1].info;
    info->scheme = source->info.scheme;
    if (info->scheme) info->bytes = source->info.bytes;
    return INGOT_OK;
}

static ingot_status fail_missing(const mapping *m, const slot *s, ingot_error *err) {
    const ingot_status status =
        ingot_fail(err, INGOT_ERR_NOT_FOUND, "it is missing; %s",
                   s->rule->flags & INGOT_RULE_HEAD
                       ? "if the model shares its embedding, set tie_word_embeddings to true in " INGOT_CONFIG_FILE
                       : "check that the download is whole");
    return ingot_in_file(m->from->path, ingot_in_tensor(m->to_llama ? s->hf : s->llama, status, err), err);
}

static ingot_status map_slot(const mapping *m, const slot *s, bool is_required, ingot_error *err) {
    const ingot_entry *source = find_source(m, s);
    if (!source) return is_required ? fail_missing(m, s, err) : INGOT_OK;
    m->is_taken[source - m->from->entries] = true;
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(source, &tensor, err));
    return ingot_in_entry(source, add_view(m, s, source, tensor, err), err);
}

static ingot_status map_rule(const mapping *m, const ingot_tensor_rule *rule, uint64_t layer, ingot_error *err) {
    const ingot_family *family = m->config->architecture->family;
    const slot weight = slot_of(family, rule, layer, false), bias = slot_of(family, rule, layer, true);
    INGOT_TRY(map_slot(m, &weight, !((rule->flags & INGOT_RULE_HEAD) && m->config->is_tied), err));
    if (!(rule->flags & (INGOT_RULE_BIAS | INGOT_RULE_OPTIONAL_BIAS))) return INGOT_OK;
    return map_slot(m, &bias, rule->flags & INGOT_RULE_BIAS, err);
}

/* The tensors of one layer, or those outside the layers. */
static ingot_status map_group(const mapping *m, bool in_layers, uint64_t layer, ingot_error *err) {
    const ingot_tensor_rule *tables[] = {m->config->architecture->family->tensors,
                                         m->config->architecture->own_tensors};
    for (size_t i = 0; i < INGOT_COUNT_OF(tables); i++) {
        for (const ingot_tensor_rule *rule = tables[i]; rule && rule->llama; rule++) {
            if (((rule->flags & INGOT_RULE_IN_LAYERS) != 0) == in_layers) INGOT_TRY(map_rule(m, rule, layer, err));
        }
    }
    return INGOT_OK;
}

/* What the other side works out for itself: attention masks and rope frequencies. */
static bool is_computed(const mapping *m, const char *name) {
    static const char *const endings[] = {".rotary_emb.inv_freq", ".attention.bias", ".attention.masked_bias",
                                          ".attn.bias", ".attn.masked_bias"};
    if (!m->to_llama) return m->config->architecture->loads_rope_divisors && strcmp(name, INGOT_ROPE_DIVISORS) == 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(endings); i++) {
        if (ingot_ends_with(name, endings[i])) return true;
    }
    return false;
}

static ingot_status map_all(const mapping *m, ingot_error *err) {
    const uint64_t layers = m->config->sizes[INGOT_SIZE_LAYERS];
    INGOT_TRY(map_group(m, false, 0, err));
    for (uint64_t layer = 0; layer < layers; layer++) INGOT_TRY(map_group(m, true, layer, err));
    for (size_t i = 0; i < m->from->count; i++) {
        const ingot_entry *entry = &m->from->entries[i];
        if (m->is_taken[i] || is_computed(m, entry->info.name)) continue;
        return ingot_in_entry(entry,
                              ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                         "it has no place in a %s model of %" PRIu64 " layer(s); if the model does not "
                                         "need it, write a copy without it first, with --exclude",
                                         m->config->architecture->name, layers),
                              err);
    }
    return INGOT_OK;
}

ingot_status ingot_map_tensors(const ingot_config *config, ingot_direction direction, const ingot_model *from,
                               ingot_model *to, ingot_error *err) {
    const mapping m = {config, direction == INGOT_TO_LLAMA, from, to, calloc(from->count + 1, sizeof(bool))};
    const ingot_status status = m.is_taken ? map_all(&m, err) : ingot_fail_memory(err);
    free(m.is_taken);
    return status;
}
