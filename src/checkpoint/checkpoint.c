/* From a model of stored components to one of the tensors that they encode. */
#include "checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checkpoint/detect.h"

/* A module's weight, which takes the place of the component by which it was found. */
typedef struct {
    ingot_tensor *tensor;
    char *name;
    const char *scheme;
    uint64_t bytes;
} weight;

/* The arrays have an item for each of the model's tensors. */
typedef struct {
    ingot_model *model;
    ingot_detection found;
    bool *is_taken;
    weight *weights;
    size_t weight_count;
} decoding;

static bool describes_activations(const char *name) {
    static const char *const suffixes[] = {".input_scale", ".input_global_scale", ".input_zero_point", ".k_scale",
                                           ".v_scale",     ".kv_scale",           ".k_zero_point",     ".v_zero_point"};
    for (size_t i = 0; i < INGOT_COUNT_OF(suffixes); i++) {
        if (ingot_ends_with(name, suffixes[i])) return true;
    }
    return false;
}

/* The suffix that shows a tensor to be part of a quantized module, or NULL. */
static const char *marker_of(const ingot_scheme *scheme, const ingot_entry *entry) {
    for (const char *const *marker = scheme->markers; *marker; marker++) {
        if (ingot_ends_with(entry->info.name, *marker)) return *marker;
    }
    return ingot_holds_codes(entry) && ingot_ends_with(entry->info.name, ".weight") ? ".weight" : NULL;
}

static ingot_status check_settings(const ingot_detection *found, ingot_error *err) {
    return found->scheme->check ? found->scheme->check(found->config, err) : INGOT_OK;
}

static ingot_status build_weight(const ingot_detection *found, ingot_stored_module *module, weight *out,
                                 ingot_error *err) {
    ingot_tensor *tensor = NULL;
    INGOT_TRY(check_settings(found, err));
    const ingot_status status = found->scheme->build(module, &tensor, err);
    INGOT_TRY(ingot_bytes_check(&module->full_name, err));
    if (status != INGOT_OK || !tensor) return status;
    const ingot_entry *namesake = ingot_module_find(module, found->scheme->weight_suffix);
    if (namesake && !module->is_taken[namesake - module->model->entries])
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "it has a plain weight as well as a quantized one");
    *out = (weight){ingot_tensor_retain(tensor), NULL, module->scheme, module->bytes};
    return ingot_bytes_take_text(&module->full_name, &out->name, err);
}

static ingot_status build_module(decoding *d, size_t index, const char *marker, ingot_error *err) {
    const char *component = d->model->entries[index].info.name;
    char *name = ingot_copy_text(component, strlen(component) - strlen(marker));
    if (!name) return ingot_fail_memory(err);
    ingot_stored_module module = {.model = d->model,
                                  .config = d->found.config,
                                  .name = name,
                                  .scheme = d->found.scheme->method,
                                  .is_taken = d->is_taken};
    ingot_status status = build_weight(&d->found, &module, &d->weights[index], err);
    d->weight_count += d->weights[index].tensor != NULL;
    status = ingot_in("layer", name, ingot_in(NULL, module.scheme, status, err), err);
    ingot_stored_module_free(&module);
    free(name);
    return status;
}

/* Small floats that no module took would otherwise pass for plain numbers, without their scales. */
static ingot_status check_leftover(const decoding *d, const ingot_entry *entry, ingot_error *err) {
    const bool is_codes = ingot_holds_codes(entry) && entry->info.rank > 1 &&
                          (ingot_dtype_is_float(entry->info.dtype) || ingot_ends_with(entry->info.name, ".weight"));
    if (!is_codes || ingot_ends_with(entry->info.name, "_scale") || ingot_ends_with(entry->info.name, "_zero_point"))
        return INGOT_OK;
    const ingot_status status = ingot_fail(err, INGOT_ERR_UNSUPPORTED, "%s: it is %s, but is part of no known layout",
                                           d->found.scheme->method, ingot_dtype_name(entry->info.dtype));
    return ingot_in_tensor(entry->info.name, status, err);
}

static ingot_status build_modules(decoding *d, ingot_error *err) {
    const ingot_model *model = d->model;
    for (size_t i = 0; i < model->count; i++) {
        const char *marker = d->is_taken[i] ? NULL : marker_of(d->found.scheme, &model->entries[i]);
        if (marker) INGOT_TRY(build_module(d, i, marker, err));
    }
    /* A layout that is refused may have none of the usual components. */
    INGOT_TRY(
        ingot_in_first_codes(model, ingot_in(NULL, d->found.scheme->method, check_settings(&d->found, err), err), err));
    for (size_t i = 0; i < model->count; i++) {
        if (!d->is_taken[i]) INGOT_TRY(check_leftover(d, &model->entries[i], err));
    }
    return INGOT_OK;
}

static ingot_status list_weight(ingot_model *list, const weight *w, const char *file, ingot_error *err) {
    INGOT_TRY(ingot_model_adopt(list, w->name, strlen(w->name), ingot_tensor_retain(w->tensor), file, err));
    list->entries[list->count - 1].info.scheme = w->scheme;
    list->entries[list->count - 1].info.bytes = w->bytes;
    return INGOT_OK;
}

static ingot_status list_plain(ingot_model *list, const ingot_entry *entry, ingot_error *err) {
    const ingot_tensor_info *info = &entry->info;
    const size_t length = strlen(info->name);
    if (info->unknown_type)
        return ingot_model_add_unknown(list, info->name, length, info->unknown_type, info->shape, info->rank,
                                       entry->file, err);
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
    return ingot_model_adopt(list, info->name, length, ingot_tensor_retain(tensor), entry->file, err);
}

static ingot_status list_tensors(const decoding *d, ingot_model *list, ingot_error *err) {
    size_t dropped = 0;
    for (size_t i = 0; i < d->model->count; i++) {
        const ingot_entry *entry = &d->model->entries[i];
        if (d->weights[i].tensor) {
            INGOT_TRY(list_weight(list, &d->weights[i], entry->file, err));
        } else if (describes_activations(entry->info.name)) {
            dropped++;
        } else if (!d->is_taken[i]) {
            INGOT_TRY(list_plain(list, entry, err));
        }
    }
    if (dropped > 0) {
        ingot_inform(&d->model->notes, NULL,
                     "dropped %zu activation scale(s), which are no part of the weights; --raw keeps them", dropped);
    }
    return INGOT_OK;
}

static void swap_tensors(ingot_model *a, ingot_model *b) {
    const ingot_model old = *a;
    a->entries = b->entries, a->count = b->count, a->capacity = b->capacity, a->index = b->index;
    b->entries = old.entries, b->count = old.count, b->capacity = old.capacity, b->index = old.index;
    a->descriptions = b->descriptions, b->descriptions = old.descriptions;
}

static ingot_status replace_tensors(const decoding *d, ingot_error *err) {
    ingot_model *list;
    INGOT_TRY(ingot_model_create(&list, err));
    const ingot_status status = list_tensors(d, list, err);
    if (status == INGOT_OK) swap_tensors(d->model, list);
    ingot_model_close(list);
    return status;
}

static ingot_status decode(decoding *d, ingot_error *err) {
    const size_t count = d->model->count;
    d->is_taken = calloc(count + 1, sizeof *d->is_taken);
    d->weights = calloc(count + 1, sizeof *d->weights);
    ingot_status status = d->is_taken && d->weights ? build_modules(d, err) : ingot_fail_memory(err);
    if (status == INGOT_OK && d->weight_count > 0) status = replace_tensors(d, err);
    for (size_t i = 0; d->weights && i < count; i++) {
        ingot_tensor_release(d->weights[i].tensor);
        free(d->weights[i].name);
    }
    free(d->weights);
    free(d->is_taken);
    return ingot_in_file(d->model->path, status, err);
}

static bool has_codes(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        if (ingot_holds_codes(&model->entries[i])) return true;
    }
    return false;
}

static void warn_if_configuration_is_lost(ingot_model *model) {
    static const char *const suffixes[] = {".qweight", ".weight_scale", ".weight_scale_inv", ".weight.absmax",
                                           ".biases"};
    for (size_t i = 0; i < INGOT_COUNT_OF(suffixes); i++) {
        const ingot_entry *entry = ingot_find_suffix(model, suffixes[i]);
        if (!entry) continue;
        ingot_warn(&model->notes, entry->info.name,
                   "it looks like part of a quantized layer, but no " INGOT_CONFIG_NAME
                   " beside it names the scheme, so all tensors are taken as they are stored");
        return;
    }
}

ingot_status ingot_checkpoint_decode(ingot_model *model, const ingot_source *folder, ingot_error *err) {
    /* Every scheme stores codes. Beside a lone file with none, the configuration is about some other file. */
    const bool may_be_quantized = has_codes(model);
    if (!may_be_quantized && !model->folder) return INGOT_OK;
    decoding d = {.model = model};
    ingot_status status = ingot_detect_scheme(model, folder, &d.found, err);
    if (status == INGOT_OK && d.found.scheme) status = decode(&d, err);
    if (status == INGOT_OK && !d.found.scheme && may_be_quantized) warn_if_configuration_is_lost(model);
    /* A configuration that cannot be read is no reason to refuse plain floats. */
    if (!may_be_quantized && !d.found.document.root && status != INGOT_ERR_NO_MEMORY) status = INGOT_OK;
    ingot_json_free(&d.found.document);
    return status;
}
