#include "model/places.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

typedef struct {
    ingot_config *config;
    ingot_place_visitor visit;
    void *context;
} walker;

/* What the tables around a rule have made of it. */
typedef struct {
    uint64_t layer;
    ingot_name gguf, hf;
} nesting;

static void append(ingot_config *config, ingot_name *name, const char *text, uint64_t layer) {
    if (text) ingot_formula_expand(&config->scope, text, layer, name->text, sizeof name->text);
}

static void make_bias(ingot_name *name) {
    if (ingot_ends_with(name->text, "weight"))
        memcpy(name->text + strlen(name->text) - strlen("weight"), "bias", sizeof "bias");
}

ingot_name ingot_place_spellings(const ingot_place *place, uint64_t index) {
    if (!place->is_stack) return place->hf;
    const char *mark = strchr(place->hf.text, '#');
    ingot_name name;
    snprintf(name.text, sizeof name.text, "%.*s%" PRIu64 "%s", (int)(mark - place->hf.text), place->hf.text, index,
             mark + 1);
    return name;
}

ingot_name ingot_place_hf_name(const ingot_config *config, const ingot_place *place, uint64_t index) {
    const bool has_prefix = config->family->prefix && !(place->rule->flags & INGOT_UNPREFIXED);
    ingot_name name;
    snprintf(name.text, sizeof name.text, "%s%.200s", has_prefix ? config->family->prefix : "",
             ingot_first_spelling(ingot_place_spellings(place, index).text).text);
    return name;
}

ingot_name ingot_place_gguf_name(ingot_config *config, const ingot_place *place, const ingot_tensor_rule *rule) {
    ingot_name name = place->gguf_prefix;
    append(config, &name, rule->gguf, place->layer);
    if (place->is_bias) make_bias(&name);
    return name;
}

ingot_status ingot_place_cut(ingot_config *config, const ingot_place *place, const ingot_tensor_rule *part,
                             ingot_tensor *whole, uint64_t *first, ingot_tensor **out, ingot_error *err) {
    uint64_t extent[INGOT_MAX_RANK];
    size_t count;
    *out = NULL;
    INGOT_TRY(ingot_formula_sizes(&config->scope, part->shape, place->layer, extent, &count, err));
    *first += extent[0];
    return ingot_tensor_slice(whole, place->rule->axis, *first - extent[0], extent[0], 1, out, err);
}

static ingot_status check_weight(const ingot_config *config, const ingot_tensor_info *info, const uint64_t *shape,
                                 size_t rank, ingot_error *err) {
    if (!ingot_dtype_is_float(info->dtype) && !ingot_dtype_is_quantized(info->dtype))
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED, "a weight cannot be %s", ingot_dtype_name(info->dtype));
    if (ingot_same_shape(info->shape, info->rank, shape, rank)) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_SHAPE_MISMATCH, "its shape is %s, but %s makes it %s",
                      ingot_format_shape(info->shape, info->rank).text,
                      ingot_config_goes_back(config) ? "the metadata" : INGOT_CONFIG_FILE,
                      ingot_format_shape(shape, rank).text);
}

ingot_status ingot_take_weight(const ingot_config *config, const ingot_entry *entry, const uint64_t *shape, size_t rank,
                               ingot_tensor **out, ingot_error *err) {
    INGOT_TRY(ingot_entry_tensor(entry, out, err));
    return ingot_in_entry(entry, check_weight(config, &entry->info, shape, rank, err), err);
}

/* ---- Walking the rules */

static ingot_presence presence_of(ingot_config *config, const char *formula, uint64_t layer) {
    const double value = formula ? ingot_formula(&config->scope, formula, layer) : INGOT_REQUIRED;
    return value >= INGOT_REQUIRED && value <= INGOT_UNUSED ? (ingot_presence)value : INGOT_ABSENT;
}

static ingot_status visit_tensor(const walker *w, const ingot_tensor_rule *rule, const nesting *at, ingot_error *err) {
    ingot_place place = {.rule = rule, .layer = at->layer, .hf = at->hf, .gguf_prefix = at->gguf};
    place.presence = presence_of(w->config, rule->when, at->layer);
    if (place.presence == INGOT_ABSENT) return INGOT_OK;
    append(w->config, &place.hf, rule->hf, at->layer);
    place.is_stack = strchr(place.hf.text, '#') != NULL;
    INGOT_TRY(ingot_formula_sizes(&w->config->scope, rule->shape, at->layer, place.shape, &place.rank, err));
    INGOT_TRY(w->visit(w->context, &place, err));

    place.presence = rule->bias ? presence_of(w->config, rule->bias, at->layer) : INGOT_ABSENT;
    if (place.presence == INGOT_ABSENT) return INGOT_OK;
    place.is_bias = true;
    place.rank -= place.rank > 1U + place.is_stack;
    make_bias(&place.hf);
    return w->visit(w->context, &place, err);
}

static bool is_rule(const ingot_tensor_rule *rule) { return rule->shape || rule->rules; }

static ingot_status visit_rule(const walker *w, const ingot_tensor_rule *rule, const nesting *at, ingot_error *err);

typedef struct {
    const ingot_bare_names *names;
    size_t found, faults;
} fit;

static ingot_status measure_fit(void *context, const ingot_place *place, ingot_error *err) {
    (void)err;
    fit *f = context;
    const ingot_entry *entry = ingot_bare_names_find(f->names, ingot_place_spellings(place, 0).text);
    f->found += entry != NULL;
    f->faults += entry ? !ingot_same_shape(entry->info.shape, entry->info.rank, place->shape + place->is_stack,
                                           place->rank - place->is_stack)
                       : place->presence == INGOT_REQUIRED;
    return INGOT_OK;
}

/* If none fits, the nearest gives the most telling error. */
static ingot_status visit_best(const walker *w, const ingot_tensor_rule *forms, const nesting *at, ingot_error *err) {
    const ingot_tensor_rule *best = forms;
    size_t fewest = SIZE_MAX;
    for (const ingot_tensor_rule *form = forms; w->config->names && fewest > 0 && is_rule(form); form++) {
        fit f = {.names = w->config->names};
        INGOT_TRY(visit_rule(&(walker){w->config, measure_fit, &f}, form, at, err));
        if (f.found == 0 || f.faults >= fewest) continue;
        best = form;
        fewest = f.faults;
    }
    return visit_rule(w, best, at, err);
}

static ingot_status visit_rule(const walker *w, const ingot_tensor_rule *rule, const nesting *at, ingot_error *err) {
    if (!rule->rules) return visit_tensor(w, rule, at, err);
    const uint64_t count = ingot_formula_repeats(&w->config->scope, rule->each);
    for (uint64_t i = 0; i < count; i++) {
        nesting inner = *at;
        if (rule->each) inner.layer = i;
        if (!ingot_formula_holds(&w->config->scope, rule->when, inner.layer)) continue;
        append(w->config, &inner.gguf, rule->gguf, inner.layer);
        append(w->config, &inner.hf, rule->hf, inner.layer);
        if (rule->flags & INGOT_ONE_OF) {
            INGOT_TRY(visit_best(w, rule->rules, &inner, err));
            continue;
        }
        for (const ingot_tensor_rule *row = rule->rules; is_rule(row); row++)
            INGOT_TRY(visit_rule(w, row, &inner, err));
    }
    if (count <= INGOT_MOST_LAYERS) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "llama.cpp loads no more than %d layers", INGOT_MOST_LAYERS);
}

ingot_status ingot_visit_places(ingot_config *config, ingot_place_visitor visit, void *context, ingot_error *err) {
    const ingot_tensor_rule all = {.rules = config->family->tensors};
    const ingot_status status = visit_rule(&(walker){config, visit, context}, &all, &(nesting){0}, err);
    INGOT_TRY(ingot_config_check_tables(config, err));
    return status;
}
