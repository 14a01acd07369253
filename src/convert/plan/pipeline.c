/* A diffusers pipeline is written as a folder, with an output for each of its networks. */

#include "base/path.h"
#include "base/text.h"
#include "convert/plan/passes.h"

/* These name tensors, or suit only one kind of network. */
static bool is_for_one_model(const ingot_request *request) {
    return request->is_quantize || request->mmproj || request->base || request->scheme || request->imatrix ||
           request->auto_imatrix || ingot_has_budget(request) || request->like || request->presets ||
           request->parts > 0 || request->names == INGOT_NAMES_HF || ingot_has_items(request->lora) ||
           ingot_has_items(request->include) || ingot_has_items(request->exclude) || ingot_has_items(request->rename) ||
           ingot_has_items(request->tensor_types);
}

ingot_status ingot_plan_check_pipeline(const ingot_request *request, const ingot_model *pipeline, ingot_error *err) {
    if (ingot_path_means_folder(request->path) && !is_for_one_model(request)) return INGOT_OK;
    char names[300] = "";
    for (const ingot_model *component = pipeline->components; component; component = component->next_component)
        INGOT_APPEND(names, "%s%s", *names ? ", " : "", component->place);
    return ingot_in_file(pipeline->path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                    "this is a diffusers pipeline, which as a whole can only change its type, into a "
                                    "folder; for anything else, name the subfolder of one model: %s",
                                    names),
                         err);
}
