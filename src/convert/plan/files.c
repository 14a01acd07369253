/* The output's container and files. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "convert/plan/passes.h"
#include "format/gguf/gguf.h"
#include "format/safetensors/safetensors.h"

static ingot_status check_not_input(const ingot_plan *plan, const char *path, ingot_error *err) {
    if (!ingot_model_reads(plan->model, path) && !(plan->importance && ingot_model_reads(plan->importance->file, path)))
        return INGOT_OK;
    return ingot_in_file(
        path, ingot_fail(err, INGOT_ERR_EXISTS, "the output is the same file as the input; choose another name"), err);
}

/* The names of shards are made by putting numbers before the extension, so there must be one. */
static ingot_status choose_gguf(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    plan->container = &ingot_gguf;
    plan->output.may_exceed_ggml_limits = true;
    const bool adds_extension = request->keep_split && !ingot_path_has_extension(request->path, ingot_gguf.extension);
    plan->output.path = ingot_format_text("%s%s", request->path, adds_extension ? ingot_gguf.extension : "");
    return plan->output.path ? INGOT_OK : ingot_fail_memory(err);
}

static ingot_status choose_folder(const char *path, ingot_plan *plan, ingot_error *err) {
    plan->container = &ingot_safetensors;
    plan->output.in_folder = true;
    plan->folder = plan->model->place ? ingot_path_join(path, plan->model->place) : strdup(path);
    if (!plan->folder) return ingot_fail_memory(err);
    plan->output.path =
        ingot_path_join(plan->folder, plan->model->weights_name ? plan->model->weights_name : "model.safetensors");
    return plan->output.path ? check_not_input(plan, plan->output.path, err) : ingot_fail_memory(err);
}

ingot_status ingot_plan_choose_container(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const char *path = request->path;
    if (request->is_quantize || request->is_calibrate) return choose_gguf(request, plan, err);
    if ((request->mmproj || request->is_projector) &&
        (ingot_container_for_extension(path) != &ingot_gguf || ingot_path_is_folder(path))) {
        return ingot_in_file(
            path,
            ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "with --mmproj, the model and its projector are .gguf files"),
            err);
    }
    if (ingot_path_means_folder(path)) return choose_folder(path, plan, err);
    plan->container = ingot_container_for_extension(path);
    plan->output.path = strdup(path);
    if (plan->container) return plan->output.path ? INGOT_OK : ingot_fail_memory(err);
    char extensions[100];
    ingot_container_list_extensions(extensions, sizeof extensions);
    return ingot_in_file(path,
                         ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT,
                                    "unknown extension: the output's name must end in %s, or in / for a folder",
                                    extensions),
                         err);
}

ingot_status ingot_plan_lay_out(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    return ingot_in_file(request->path, plan->container->lay_out(&plan->output, err), err);
}

ingot_status ingot_plan_choose_files(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    const ingot_output *output = &plan->output;
    plan->written = calloc(output->file_count, sizeof *plan->written);
    if (!plan->written) return ingot_fail_memory(err);
    for (size_t i = 0; i < output->file_count; i++) {
        INGOT_TRY(check_not_input(plan, output->files[i].path, err));
        if (request->part == 0 || output->files[i].part == request->part - 1) plan->written[plan->written_count++] = i;
    }
    return INGOT_OK;
}

/* Whether two files, which need not exist, are one. */
static bool are_one_file(const char *a, const char *b) {
    if (strcmp(ingot_path_name(a), ingot_path_name(b)) != 0) return false;
    char *folders[] = {ingot_path_folder(a), ingot_path_folder(b)};
    ingot_os_facts facts[2];
    const bool are_known = folders[0] && folders[1] && ingot_os_path_facts(folders[0], &facts[0]) == 0 &&
                           ingot_os_path_facts(folders[1], &facts[1]) == 0;
    free(folders[0]);
    free(folders[1]);
    return are_known ? ingot_os_same_file(facts[0].identity, facts[1].identity) : strcmp(a, b) == 0;
}

ingot_status ingot_plan_check_apart(const ingot_request *request, const ingot_plan *first, const ingot_plan *plan,
                                    ingot_error *err) {
    const char *why = plan->container != first->container ? "the outputs must all be of one container" : NULL;
    for (const ingot_plan *other = first; other != plan; other = other->next) {
        for (size_t i = 0; i < other->output.file_count; i++) {
            if (are_one_file(other->output.files[i].path, plan->output.files[0].path))
                why = "two outputs have this name";
        }
    }
    return why ? ingot_in_file(request->path, ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "%s", why), err) : INGOT_OK;
}
