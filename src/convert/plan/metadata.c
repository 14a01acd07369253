/* Which metadata carries over, and the keys that describe the output's types. */
#include <string.h>

#include "convert/plan/override_keys.h"
#include "convert/plan/policy.h"
#include "convert/plan/pruning.h"
#include "format/gguf/gguf.h"
#include "open/file.h"

static bool describes_the_files(const char *key, const ingot_container *to) {
    return strcmp(key, INGOT_GGUF_ALIGNMENT_KEY) == 0 ? to != &ingot_gguf : ingot_gguf_describes_files(key);
}

static ingot_status set_quantization_version(ingot_metadata *metadata, ingot_error *err) {
    return ingot_metadata_set_count(metadata, INGOT_QUANTIZATION_VERSION_KEY, INGOT_VALUE_U32,
                                    INGOT_QUANTIZATION_VERSION, err);
}

static ingot_status set_file_type(ingot_metadata *metadata, uint32_t file_type, ingot_error *err) {
    return ingot_metadata_set_count(metadata, INGOT_FILE_TYPE_KEY, INGOT_VALUE_U32, file_type, err);
}

ingot_status ingot_plan_copy_metadata(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const ingot_metadata *origin = &plan->output.origin->metadata;
    ingot_metadata *metadata = &plan->output.metadata;
    for (size_t i = 0; i < origin->count; i++) {
        const ingot_metadata_entry *entry = &origin->entries[i];
        if (!describes_the_files(entry->key, plan->container))
            INGOT_TRY(ingot_metadata_borrow_entry(metadata, entry, err));
    }
    /* llama-quantize sets these first, so that --override-kv has the last word. */
    if (request->is_quantize) INGOT_TRY(set_quantization_version(metadata, err));
    if (request->is_quantize && request->preset) INGOT_TRY(set_file_type(metadata, request->preset->file_type, err));
    return ingot_override_keys(metadata, request->override_kv, err);
}

static bool find_file_type(const ingot_request *request, const ingot_plan *plan, uint32_t *out) {
    if (request->preset) {
        *out = request->preset->file_type;
        return true;
    }
    ingot_dtype dtype;
    if (ingot_request_base_type(request, &dtype)) return ingot_file_type_of(dtype, out);
    uint64_t number;
    if (plan->like && ingot_metadata_get_count(&plan->like->metadata, INGOT_FILE_TYPE_KEY, &number)) {
        *out = (uint32_t)number;
        return true;
    }
    const bool is_mixed = ingot_has_budget(request) || request->like;
    return (plan->is_for_llama || is_mixed) && ingot_file_type_of(ingot_plan_main_type(plan), out);
}

/* A model needs llama.cpp's sizes and names. Adapters and projectors have other keys, which say what they are. */
static bool is_run_by_llama(const ingot_output *output) {
    if (ingot_metadata_says(&output->metadata, "general.type", "adapter")) return true;
    if (!ingot_describes_architecture(&output->metadata)) return ingot_is_for_llama(&output->metadata);
    for (size_t i = 0; i < output->tensor_count; i++) {
        if (ingot_is_llama_name(output->tensors[i].info.name)) return true;
    }
    return false;
}

ingot_status ingot_plan_describe_types(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    ingot_output *output = &plan->output;
    /* Only now, since a mix goes by the depth that the model had. */
    if (request->is_quantize) return ingot_prune_keys(output->origin, request->prune_layers, &output->metadata, err);
    const bool is_gguf = plan->container == &ingot_gguf, follows_llama = ingot_plan_follows_llama(plan);
    ingot_dtype base;
    const bool has_type = ingot_request_base_type(request, &base);
    uint32_t file_type;
    if (is_gguf && find_file_type(request, plan, &file_type)) {
        INGOT_TRY(set_file_type(&output->metadata, file_type, err));
    } else if (has_type || (!is_gguf && plan->model->container == &ingot_gguf)) {
        ingot_metadata_delete(&output->metadata, INGOT_FILE_TYPE_KEY);
    }
    if (has_type && request->preset && ingot_dtype_is_quantized(base) && !follows_llama) {
        ingot_inform(&output->notes, NULL, "%s mixes types by llama.cpp's tensor names, so these weights all get %s",
                     request->preset->name, ingot_dtype_name(base));
    }
    if (is_gguf && !is_run_by_llama(output)) {
        const bool lacks_folder = !plan->model->folder && ingot_has_hf_shards(plan->model->container);
        ingot_inform(&output->notes, NULL,
                     "llama.cpp will not run this file: it lacks llama.cpp's tensor names or model metadata%s",
                     lacks_folder ? "; a Hugging Face model gets those if its whole folder is converted" : "");
    }
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_output_tensor *tensor = &output->tensors[i];
        if (ingot_dtype_is_quantized(tensor->info.dtype) && tensor->info.dtype != tensor->origin->info.dtype)
            return set_quantization_version(&output->metadata, err);
    }
    return INGOT_OK;
}
