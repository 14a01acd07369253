/* From a model of stored components to one of the tensors that they encode. */
#include "checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checkpoint/companions.h"
#include "checkpoint/detect.h"
#include "storage/buffer.h"
#include "tensor/expectation.h"

typedef struct {
    ingot_model *model;
    const ingot_detection *found;
    ingot_setup setup;
    ingot_substitution substitution;
    size_t weight_count;
} decoding;

/* The suffix that shows a tensor to be part of a quantized module, or NULL. */
static const char *marker_of(const ingot_detection *found, const ingot_entry *entry) {
    for (const char *const *marker = found->scheme->markers; *marker; marker++) {
        if (ingot_ends_with(entry->info.name, *marker)) return *marker;
    }
    if (ingot_ends_with(entry->info.name, ".weight")) return ingot_holds_codes(entry) ? ".weight" : NULL;
    const bool is_parameter = ingot_may_be_codes(entry) && ingot_dtype_is_float(entry->info.dtype);
    return found->scheme->has_bare_parameters && is_parameter ? "" : NULL;
}

static ingot_status build_weight(const decoding *d, ingot_stored_module *module, ingot_substitute *out,
                                 ingot_error *err) {
    ingot_tensor *tensor = NULL;
    INGOT_TRY(ingot_targets_find(&d->setup.targets, module->name, &module->own, err));
    const ingot_status status = d->found->scheme->build(module, &tensor, err);
    INGOT_TRY(ingot_bytes_check(&module->full_name, err));
    if (status != INGOT_OK || !tensor) return status;
    const ingot_entry *namesake = ingot_module_find(module, module->weight_suffix);
    if (namesake && !module->is_taken[namesake - module->model->entries])
        return ingot_fail(err, INGOT_ERR_BAD_COMPONENT, "it has a plain weight as well as a quantized one");
    *out = (ingot_substitute){ingot_tensor_retain(tensor), NULL, module->scheme, module->bytes};
    return ingot_bytes_take_text(&module->full_name, &out->name, err);
}

/* Its weight takes the place of the component by which it was found. */
static ingot_status build_module(decoding *d, size_t index, const char *marker, ingot_error *err) {
    const char *component = d->model->entries[index].info.name;
    char *name = ingot_copy_text(component, strlen(component) - strlen(marker));
    if (!name) return ingot_fail_memory(err);
    ingot_stored_module module = {.model = d->model,
                                  .config = d->found->config,
                                  .setup = &d->setup,
                                  .name = name,
                                  .weight_suffix = *marker ? ".weight" : "",
                                  .scheme = d->found->scheme->name,
                                  .is_taken = d->substitution.is_taken};
    ingot_status status = build_weight(d, &module, &d->substitution.substitutes[index], err);
    d->weight_count += d->substitution.substitutes[index].tensor != NULL;
    status = ingot_in("layer", name, ingot_in(NULL, module.scheme, status, err), err);
    ingot_stored_module_free(&module);
    free(name);
    return status;
}

/* Codes that no module took would otherwise pass for plain numbers, without their scales. */
static ingot_status check_leftovers(const decoding *d, ingot_error *err) {
    const ingot_entry *codes;
    INGOT_TRY(ingot_find_loose_codes(d->model, d->substitution.is_taken, &codes, err));
    for (size_t i = 0; !codes && d->found->config && i < d->model->count; i++) {
        const ingot_entry *entry = &d->model->entries[i];
        if (!d->substitution.is_taken[i] && ingot_may_be_codes(entry) &&
            (ingot_dtype_is_float(entry->info.dtype) || ingot_lists_word("*.weight *.qweight", entry->info.name)))
            codes = entry;
    }
    if (!codes) return INGOT_OK;
    const ingot_status status = ingot_fail(err, INGOT_ERR_UNSUPPORTED, "it is %s, but is part of no known layout",
                                           ingot_dtype_name(codes->info.dtype));
    return ingot_in_tensor(codes->info.name, status, err);
}

static ingot_status build_modules(decoding *d, size_t *dropped, ingot_error *err) {
    const ingot_scheme *scheme = d->found->scheme;
    const ingot_status prepared = scheme->prepare(d->found->config, &d->setup, err);
    INGOT_TRY(ingot_in_first_codes(d->model, ingot_in(NULL, scheme->name, prepared, err), err));
    for (size_t i = 0; i < d->model->count; i++) {
        const char *marker = d->substitution.is_taken[i] ? NULL : marker_of(d->found, &d->model->entries[i]);
        if (marker) INGOT_TRY(build_module(d, i, marker, err));
        if (scheme == &ingot_comfyui && ingot_is_comfyui_marker(&d->model->entries[i]))
            d->substitution.is_taken[i] = true;
    }
    INGOT_TRY(ingot_in(NULL, scheme->name, ingot_check_companions(&d->substitution, dropped, err), err));
    return ingot_in(NULL, scheme->name, check_leftovers(d, err), err);
}

static void warn_of_unused_scales(const decoding *d) {
    for (size_t i = 0; i < d->model->count; i++) {
        const char *name = d->model->entries[i].info.name;
        if (d->substitution.is_taken[i] || !ingot_ends_with(name, ".weight_scale")) continue;
        ingot_warn(&d->model->notes, name, "it is not applied, since the weight beside it is plain floats");
    }
}

static ingot_status substitute(decoding *d, ingot_error *err) {
    ingot_model *model = d->model;
    size_t dropped = 0;
    INGOT_TRY(ingot_substitution_start(model, &d->substitution, err));
    INGOT_TRY(build_modules(d, &dropped, err));
    if (d->weight_count == 0) return INGOT_OK;
    warn_of_unused_scales(d);
    ingot_model *list;
    INGOT_TRY(ingot_model_create(&list, err));
    const ingot_status status = ingot_substitution_list(&d->substitution, list, err);
    if (status == INGOT_OK) ingot_swap_tensors(model, list);
    ingot_model_close(list);
    INGOT_TRY(status);
    model->quantization = INGOT_QUANTIZATION_IS_GONE;
    ingot_metadata_delete(&model->metadata, INGOT_COMFYUI_KEY);
    if (dropped > 0) ingot_inform(&model->notes, NULL, INGOT_DROPPED_ACTIVATIONS, dropped);
    return INGOT_OK;
}

/* Building a module reads its group index, and what else of it is settings rather than weights. */
static void expect_small_components(const ingot_model *model, ingot_expectation *expectation) {
    enum { FEW_BYTES = 16 };
    for (size_t i = 0; i < model->count; i++) {
        const ingot_entry *entry = &model->entries[i];
        if (!entry->source || !entry->source->source.advice || !entry->source->source.advice->is_remote) continue;
        const char *name = entry->info.name;
        const bool is_read = (entry->info.bytes <= FEW_BYTES && !strstr(name, "input_")) ||
                             ingot_lists_word("*g_idx *quant_map *.comfy_quant", name) || strstr(name, ".quant_state.");
        ingot_tensor *tensor;
        if (is_read && ingot_entry_tensor(entry, &tensor, NULL) == INGOT_OK) ingot_expect(expectation, tensor);
    }
}

static ingot_status decode(ingot_model *model, const ingot_detection *found, ingot_error *err) {
    decoding d = {.model = model, .found = found};
    ingot_expectation expectation = {0};
    expect_small_components(model, &expectation);
    const ingot_status status = substitute(&d, err);
    ingot_expectation_end(&expectation);
    ingot_substitution_free(&d.substitution);
    ingot_targets_free(&d.setup.targets);
    return ingot_in_file(model->path, status, err);
}

/* With no configuration, codes are decoded only if all of them have scales that can mean just one thing. */
static ingot_status decode_by_guess(ingot_model *model, ingot_error *err) {
    const ingot_scheme *scheme = ingot_guess_scheme(model);
    ingot_error refusal;
    if (scheme && decode(model, &(ingot_detection){.scheme = scheme}, &refusal) == INGOT_ERR_NO_MEMORY)
        return ingot_fail_memory(err);
    if (model->quantization == INGOT_QUANTIZATION_IS_GONE && scheme == &ingot_fp8) {
        ingot_warn(&model->notes, NULL,
                   "no " INGOT_CONFIG_FILE " beside it names a scheme, so each FP8 weight is taken to be its codes "
                   "times the scale beside it; --raw gives the tensors as they are stored");
    }
    const ingot_entry *codes;
    INGOT_TRY(ingot_find_loose_codes(model, NULL, &codes, err));
    if (!codes) return INGOT_OK;
    model->quantization = INGOT_QUANTIZATION_IS_UNKNOWN;
    ingot_warn(&model->notes, codes->info.name,
               "it looks like part of a quantized layer, but no " INGOT_CONFIG_FILE
               " beside it names the scheme, so all tensors are taken as they are stored");
    return INGOT_OK;
}

/* Settings are often left in the configuration of a model that was loaded quantized, trained, and saved as floats. */
static void note_settings_of_floats(ingot_model *model, const ingot_json *config) {
    const char *key = ingot_setting_that_changes_floats(config);
    model->quantization = key ? INGOT_QUANTIZATION_CHANGES_FLOATS : INGOT_QUANTIZATION_IS_GONE;
    if (key) {
        ingot_warn(&model->notes, NULL,
                   "its weights are plain floats, but its loader changes them as the setting '%s' says", key);
    } else {
        ingot_inform(&model->notes, NULL, "its weights are plain floats, so its quantization settings are left out");
    }
}

static bool has_any(const ingot_model *model, bool (*is_one)(const ingot_entry *)) {
    for (size_t i = 0; i < model->count; i++) {
        if (is_one(&model->entries[i])) return true;
    }
    return false;
}

static ingot_status decode_as_found(ingot_model *model, const ingot_source *folder, ingot_detection *found,
                                    ingot_error *err) {
    if (!has_any(model, ingot_may_be_codes) && !has_any(model, ingot_may_be_scale)) {
        /* A configuration that cannot be read is no reason to refuse plain floats. */
        const ingot_status status = model->folder ? ingot_find_settings(folder, found, err) : INGOT_OK;
        if (status == INGOT_OK && found->config) note_settings_of_floats(model, found->config);
        return status == INGOT_ERR_NO_MEMORY ? status : INGOT_OK;
    }
    INGOT_TRY(ingot_detect_scheme(model, folder, found, err));
    return found->scheme ? decode(model, found, err) : decode_by_guess(model, err);
}

ingot_status ingot_checkpoint_decode(ingot_model *model, const ingot_source *folder, ingot_error *err) {
    /* Every scheme stores codes. Beside a lone file with none, the configuration is about some other file. */
    if (!model->folder && !has_any(model, ingot_holds_codes)) return INGOT_OK;
    ingot_detection found = {0};
    const ingot_status status = decode_as_found(model, folder, &found, err);
    ingot_json_free(&found.document);
    return status;
}
