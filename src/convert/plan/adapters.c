/* --lora merges adapters into the input. An input that is itself an adapter becomes llama.cpp's, for its --base. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/hub.h>

#include "base/memory.h"
#include "base/number_text.h"
#include "base/path.h"
#include "base/text.h"
#include "convert/plan/passes.h"
#include "format/derived.h"
#include "format/gguf/gguf.h"
#include "model/lora/lora.h"
#include "model/lora/peft_settings.h"

/* ---- Merging */

/* The path of the adapter in the folder of a model that has one. NULL if memory runs out. */
static char *adapter_beside(const ingot_model *model) {
    const bool is_safetensors = ingot_source_has(model->folder, "adapter_model.safetensors");
    return ingot_path_join(ingot_source_place(model->folder),
                           is_safetensors ? "adapter_model.safetensors" : "adapter_model.bin");
}

/* A folder that holds a model as well as an adapter opens as the model. */
static ingot_status open_adapter(const char *path, ingot_model **out, ingot_error *err) {
    INGOT_TRY(ingot_model_open(path, NULL, out, err));
    if (!(*out)->has_adapter) return INGOT_OK;
    char *file = adapter_beside(*out);
    ingot_model_close(*out);
    *out = NULL;
    const ingot_status status = file ? ingot_model_open(file, NULL, out, err) : ingot_fail_memory(err);
    free(file);
    return status;
}

/* Whether it is the first in a parameter of a URL's query, as in "?Expires=1800000000". */
static bool is_in_query(const char *text, const char *equals) {
    if (!ingot_is_address(text) || !memchr(text, '?', (size_t)(equals - text))) return false;
    while (!strchr("?&=", *--equals)) continue;
    return *equals != '=';
}

/* From ADAPTER[=SCALE]. Training runs have names such as "lr=0.001", so a path that exists is taken whole. */
static ingot_status open_with_weight(const char *text, ingot_model **out, double *weight, ingot_error *err) {
    const char *equals = strrchr(text, '=');
    *weight = 1;
    if (!equals || ingot_path_exists(text) || is_in_query(text, equals) || !ingot_parse_double(equals + 1, weight))
        return open_adapter(text, out, err);
    if (!isfinite((float)*weight))
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--lora '%.300s': the scale is not finite", text);
    char *path = ingot_copy_text(text, (size_t)(equals - text));
    const ingot_status status = path ? open_adapter(path, out, err) : ingot_fail_memory(err);
    free(path);
    return status;
}

static ingot_status merge(const ingot_request *request, ingot_plan *plan, const ingot_lora *adapters, size_t count,
                          ingot_error *err) {
    ingot_sha256 hash;
    ingot_sha256_start(&hash);
    ingot_model *merged;
    INGOT_TRY(ingot_lora_merge(plan->model, adapters, count, request->parts > 0 ? &hash : NULL, &merged, err));
    char hex[INGOT_SHA256_HEX_LENGTH + 1];
    ingot_sha256_finish(&hash, hex);
    hex[2 * sizeof plan->adapter_hash] = '\0';
    plan->adapter_hash = request->parts > 0 ? strtoull(hex, NULL, 16) : 0;
    char *beside = plan->model->has_adapter ? adapter_beside(plan->model) : NULL;
    if (beside && ingot_model_reads(merged, beside))
        ingot_notes_withdraw(&plan->output.notes, INGOT_UNMERGED_ADAPTER_WARNING);
    free(beside);
    ingot_plan_derive(plan, merged);
    plan->model = merged;
    return INGOT_OK;
}

ingot_status ingot_plan_merge_adapters(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!ingot_has_items(request->lora)) return INGOT_OK;
    ingot_model *files[INGOT_MOST_ADAPTERS] = {0};
    ingot_lora adapters[INGOT_MOST_ADAPTERS];
    size_t count = 0;
    ingot_status status = INGOT_OK;
    for (; status == INGOT_OK && request->lora[count]; count++) {
        if (count == INGOT_MOST_ADAPTERS) {
            status = ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "--lora is past the limit of %d adapters",
                                INGOT_MOST_ADAPTERS);
            break;
        }
        status = open_with_weight(request->lora[count], &files[count], &adapters[count].weight, err);
        adapters[count].file = files[count];
    }
    if (status == INGOT_OK) status = merge(request, plan, adapters, count, err);
    while (count > 0) ingot_model_close(files[--count]);
    return status;
}

ingot_status ingot_plan_restore_merged_types(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    for (size_t i = 0; ingot_has_items(request->lora) && i < plan->output.tensor_count; i++) {
        ingot_output_tensor *tensor = &plan->output.tensors[i];
        tensor->info.dtype = ingot_lora_base_dtype(tensor->values);
        INGOT_TRY(
            ingot_stored_size(tensor->info.dtype, tensor->info.shape, tensor->info.rank, &tensor->info.bytes, err));
    }
    return INGOT_OK;
}

/* ---- An adapter for llama.cpp */

/* As for transformers, the name is a folder if there is one, and otherwise a repository of the hub. */
static ingot_status open_named_base(const ingot_json *settings, ingot_model **out, ingot_error *err) {
    const char *name = ingot_json_string(ingot_setting(settings, "base_model_name_or_path"));
    const char *revision = ingot_json_string(ingot_setting(settings, "revision"));
    if (!name || !*name) return ingot_fail(err, INGOT_ERR_NOT_FOUND, INGOT_PEFT_SETTINGS_FILE " names no base");
    if (ingot_path_is_folder(name) || ingot_path_is_rooted(name) || *name == '.') {
        return ingot_path_exists(name)
                   ? ingot_model_open(name, NULL, out, err)
                   : ingot_fail(err, INGOT_ERR_NOT_FOUND, "its base '%.300s' is not on this machine", name);
    }
    char *address = ingot_format_text("hf://%s%s%s", name, revision ? "@" : "", revision ? revision : "");
    const ingot_status status = address ? ingot_model_open(address, NULL, out, err) : ingot_fail_memory(err);
    free(address);
    return status;
}

static ingot_status open_base(const ingot_request *request, const ingot_model *adapter, ingot_model **out,
                              ingot_error *err) {
    if (request->base) return ingot_model_open(request->base, NULL, out, err);
    if (!ingot_model_has_any(adapter, "*.lora_A.weight *.lora_embedding_A")) return INGOT_OK;
    ingot_json_document settings;
    INGOT_TRY(ingot_peft_load(adapter, &settings, err));
    const ingot_status status = settings.root ? open_named_base(settings.root, out, err) : INGOT_OK;
    ingot_json_free(&settings);
    return ingot_in_file(
        adapter->path, ingot_in(NULL, "the adapter's base cannot be opened, so name it with --base", status, err), err);
}

ingot_status ingot_plan_convert_adapter(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (plan->container != &ingot_gguf || request->names != INGOT_NAMES_DEFAULT || request->raw ||
        ingot_has_items(request->lora)) {
        if (!request->base) return INGOT_OK;
        return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                          "--base is for writing an adapter as a .gguf file with llama.cpp's names; to merge one, "
                          "convert the base with --lora");
    }
    ingot_model *base = NULL, *converted = NULL;
    INGOT_TRY(open_base(request, plan->model, &base, err));
    if (!base) return INGOT_OK;
    ingot_status status = ingot_lora_to_llama(plan->model, base, &converted, err);
    ingot_plan_derive(plan, converted);
    if (status == INGOT_OK) {
        plan->model = converted;
        ingot_inform(
            &plan->output.notes, NULL,
            "this is the adapter alone, for llama.cpp's --lora; for a whole model, convert its base with --lora");
        status = ingot_model_share_inputs(converted, base, err);
    }
    ingot_model_close(base);
    return status;
}
