/* A folder's config.json, which must be true of the weights that are written beside it. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/module.h"
#include "checkpoint/write/config.h"
#include "convert/plan/checkpoints.h"
#include "source/load.h"

bool ingot_plan_drops_quantization(const ingot_plan *plan) {
    return plan->model->quantization == INGOT_QUANTIZATION_IS_GONE || plan->quantization;
}

static bool changes_type(const ingot_output_tensor *tensor) {
    return tensor->origin->info.scheme || tensor->info.dtype != tensor->origin->info.dtype;
}

/* The float type that has the most values, or NULL. */
static const char *commonest_float(const ingot_output *output, bool counts_only_decoded) {
    uint64_t values[INGOT_DTYPE_COUNT] = {0};
    ingot_dtype commonest = INGOT_DTYPE_F32;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_tensor_info *info = &output->tensors[i].info;
        if (!ingot_torch_name(info->dtype) || (counts_only_decoded && !output->tensors[i].origin->info.scheme))
            continue;
        values[info->dtype] += ingot_info_elements(info);
        if (values[info->dtype] > values[commonest]) commonest = info->dtype;
    }
    return values[commonest] > 0 ? ingot_torch_name(commonest) : NULL;
}

/* NULL to leave it as it is. */
static const char *dtype_to_load_in(const ingot_request *request, const ingot_plan *plan) {
    bool is_retyped = request->type != NULL;
    for (size_t i = 0; i < plan->output.tensor_count; i++) is_retyped |= changes_type(&plan->output.tensors[i]);
    if (!is_retyped || plan->quantization) return NULL;
    const char *of_decoded = commonest_float(&plan->output, true);
    return of_decoded ? of_decoded : commonest_float(&plan->output, false);
}

/* With --raw. bitsandbytes may label its codes as floats, which have one column. */
static ingot_status check_codes_are_kept(const ingot_output *output, ingot_error *err) {
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_entry *origin = output->tensors[i].origin;
        const bool is_labelled =
            origin->info.rank == 2 && origin->info.shape[1] == 1 && ingot_ends_with(origin->info.name, ".weight");
        if (!changes_type(&output->tensors[i]) || !(ingot_holds_codes(origin) || is_labelled)) continue;
        return ingot_in_entry(
            origin,
            ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                       "it holds a quantized layer's codes, so its type cannot change; leave out --raw"),
            err);
    }
    return INGOT_OK;
}

static bool is_quantized(const ingot_json *config) {
    INGOT_JSON_EACH_KEY (key, config) {
        if (ingot_is_quantization_member(key) ? ingot_json_first(key + 1, INGOT_JSON_OBJECT) != NULL
                                              : ingot_json_equals(key, "text_config") && is_quantized(key + 1))
            return true;
    }
    return false;
}

static ingot_status parse_piece(const ingot_piece *piece, ingot_json_document *out, ingot_error *err) {
    const size_t size = ingot_buffer_size(piece->bytes);
    char *text = malloc(size + 1);
    if (!text) return ingot_fail_memory(err);
    ingot_status status = ingot_buffer_read(piece->bytes, 0, text, size, err);
    if (status == INGOT_OK) status = ingot_json_parse(text, size, out, err);
    free(text);
    return status;
}

/* `file` is the output's config.json, or its file count if it has none. */
static ingot_status rewrite(ingot_plan *plan, size_t file, const ingot_json *config, const ingot_config_edit *edit,
                            ingot_error *err) {
    ingot_output *output = &plan->output;
    if (!edit->drops_quantization && is_quantized(config)) INGOT_TRY(check_codes_are_kept(output, err));
    if (file == output->file_count)
        INGOT_TRY(ingot_output_add_file(output, ingot_path_join(plan->folder, INGOT_CONFIG_FILE), 0, &file, err));
    ingot_bytes text = {0};
    if (!ingot_config_write(config, edit, &text)) {
        ingot_bytes_free(&text);
        return INGOT_OK;
    }
    ingot_output_file *target = &output->files[file];
    while (target->piece_count > 0) ingot_buffer_release(target->pieces[--target->piece_count].bytes);
    target->size = 0;
    return ingot_output_put_bytes(output, file, 0, &text, err);
}

ingot_status ingot_plan_update_config(const ingot_request *request, ingot_plan *plan, size_t first_copy,
                                      ingot_error *err) {
    const ingot_output *output = &plan->output;
    size_t file = 0;
    while (file < output->file_count && strcmp(ingot_path_name(output->files[file].path), INGOT_CONFIG_FILE) != 0)
        file++;
    ingot_config_edit edit = {ingot_plan_drops_quantization(plan), NULL, dtype_to_load_in(request, plan)};
    const bool has_config = file < output->file_count;
    const bool is_edited = edit.drops_quantization || edit.dtype;
    if (has_config ? !is_edited && file < first_copy : !plan->quantization) return INGOT_OK;

    ingot_json_document config = {0}, quantization = {0};
    ingot_status status = INGOT_OK;
    if (has_config)
        status = file >= first_copy ? ingot_load_json(plan->untranslated->folder, INGOT_CONFIG_FILE, &config, err)
                                    : parse_piece(output->files[file].pieces, &config, err);
    /* A configuration that cannot be read is still copied, if nothing in it has to change. */
    if (status == INGOT_ERR_BAD_JSON && !is_edited) return INGOT_OK;
    if (status == INGOT_OK && plan->quantization)
        status = ingot_json_parse(plan->quantization, strlen(plan->quantization), &quantization, err);
    edit.quantization = quantization.root;
    if (status == INGOT_OK) status = rewrite(plan, file, config.root, &edit, err);
    ingot_json_free(&quantization);
    ingot_json_free(&config);
    return status;
}
