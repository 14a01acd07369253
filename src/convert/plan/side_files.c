/* The files beside a model's weights: its configuration, tokenizer and licence. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "convert/plan/checkpoints.h"
#include "format/safetensors/safetensors.h"

static bool is_side_file(const char *name) {
    static const char *const extensions[] = {".json", ".txt", ".model", ".jinja", ".tiktoken", ".md", ".py"};
    if (ingot_path_has_extension(name, INGOT_SAFETENSORS_INDEX_SUFFIX)) return false;
    for (size_t i = 0; i < INGOT_COUNT_OF(extensions); i++) {
        if (ingot_path_has_extension(name, extensions[i])) return true;
    }
    return ingot_starts_with(name, "LICENSE") || ingot_starts_with(name, "NOTICE");
}

static bool is_written_already(const ingot_output *output, const char *name) {
    for (size_t i = 0; i < output->file_count; i++) {
        if (strcmp(ingot_path_name(output->files[i].path), name) == 0) return true;
    }
    return false;
}

static ingot_status copy_side_file(ingot_plan *plan, const char *name, ingot_error *err) {
    if (ingot_source_find(plan->model->folder, name) == INGOT_SOURCE_FOLDER) return INGOT_OK;
    ingot_buffer *bytes;
    INGOT_TRY(ingot_source_open(plan->model->folder, name, &bytes, err));
    size_t file;
    ingot_status status = ingot_output_add_file(&plan->output, ingot_path_join(plan->folder, name), 0, &file, err);
    if (status == INGOT_OK) status = ingot_output_put_buffer(&plan->output, file, 0, bytes, err);
    ingot_buffer_release(bytes);
    return status;
}

static ingot_status copy_side_files(ingot_plan *plan, ingot_error *err) {
    const bool drops_quantization = ingot_plan_drops_quantization(plan);
    ingot_name_list files;
    INGOT_TRY(ingot_source_list(plan->model->folder, "", &files, err));
    ingot_status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < files.count; i++) {
        if (!is_side_file(files.names[i]) || is_written_already(&plan->output, files.names[i])) continue;
        if (drops_quantization && ingot_is_quantization_file(files.names[i])) continue;
        status = copy_side_file(plan, files.names[i], err);
    }
    ingot_name_list_free(&files);
    return status;
}

ingot_status ingot_plan_add_side_files(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    if (!plan->folder) return INGOT_OK;
    const size_t first_copy = plan->output.file_count;
    if (plan->model->folder) INGOT_TRY(copy_side_files(plan, err));
    return ingot_plan_update_config(request, plan, first_copy, err);
}
