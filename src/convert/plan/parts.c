/* Cutting the output into parts of consecutive tensors. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/text.h"
#include "convert/plan/estimate.h"
#include "format/gguf/gguf.h"
#include "format/part_name.h"

static ingot_status cut_by_size(ingot_plan *plan, uint64_t max_size, ingot_error *err) {
    ingot_output *output = &plan->output;
    const uint64_t later_overhead = plan->container->part_overhead(output, false);
    uint64_t size = plan->container->part_overhead(output, true);
    if (size == 0 || later_overhead == 0) return ingot_fail_memory(err);
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_tensor_info *info = &output->tensors[i].info;
        const uint64_t overhead = plan->container->tensor_overhead(output, info), bytes = info->bytes + overhead;
        if (overhead == 0) return ingot_fail_memory(err);
        if (i > 0 && !ingot_range_fits(size, bytes, max_size)) {
            output->part_starts[output->part_count++] = i;
            size = later_overhead;
        }
        size += bytes;
        if (info->bytes > max_size)
            ingot_warn(&output->notes, info->name, "it is larger than --split-max-size, so its shard is too");
    }
    return INGOT_OK;
}

/* Fills each part up to `limit`, but leaves a tensor for each part to come. Returns whether `parts` were enough. */
static bool cut_below(ingot_output *output, size_t parts, uint64_t limit) {
    output->part_count = 1;
    uint64_t size = 0;
    for (size_t i = 0; i < output->tensor_count; i++) {
        const uint64_t bytes = output->tensors[i].info.bytes;
        if (i > 0 &&
            (!ingot_range_fits(size, bytes, limit) || output->tensor_count - i == parts - output->part_count)) {
            if (output->part_count == parts) return false;
            output->part_starts[output->part_count++] = i;
            size = 0;
        }
        size += bytes;
    }
    return true;
}

/* The largest part is as small as it can be. */
static void cut_evenly(ingot_output *output, size_t parts) {
    uint64_t low = 0, high = INT64_MAX;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (cut_below(output, parts, middle)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    cut_below(output, parts, low);
}

size_t ingot_kept_part_count(const ingot_request *request, const ingot_plan *plan) {
    if (!request->keep_split || plan->output.origin->container != &ingot_gguf) return 1;
    size_t count = 0;
    for (const ingot_input *input = plan->output.origin->inputs; input; input = input->next) count++;
    return count;
}

/* Each tensor goes to the part with the number of the one that it came from. */
static void cut_as_input(ingot_output *output, size_t count) {
    for (size_t i = 0; i < output->tensor_count; i++) {
        const char *file = output->tensors[i].origin->file;
        size_t number, total;
        if (!file || !ingot_part_numbers(file, &number, &total)) continue;
        while (output->part_count < ingot_min(number, count)) output->part_starts[output->part_count++] = i;
    }
    while (output->part_count < count) output->part_starts[output->part_count++] = output->tensor_count;
}

/* Scripts that keep the split look for numbered names, even if there is only one part. */
static ingot_status number_lone_part(ingot_output *output, ingot_error *err) {
    char *numbered = ingot_part_path(output->path, 1, 1);
    if (!numbered) return ingot_fail_memory(err);
    free(output->path);
    output->path = numbered;
    return INGOT_OK;
}

static void hash_number(ingot_sha256 *hash, uint64_t number) { ingot_sha256_add(hash, &number, sizeof number); }

static void hash_bytes(ingot_sha256 *hash, const void *bytes, size_t size) {
    hash_number(hash, size);
    if (size > 0) ingot_sha256_add(hash, bytes, size);
}

/* As hash_bytes() would, for F32 values, or none if `values` is NULL. */
static ingot_status hash_values(ingot_sha256 *hash, const ingot_tensor *values, ingot_error *err) {
    float chunk[4096];
    const uint64_t count = values ? ingot_tensor_elements(values) : 0;
    hash_number(hash, count * sizeof *chunk);
    for (uint64_t done = 0, length; done < count; done += length) {
        length = ingot_min(count - done, INGOT_COUNT_OF(chunk));
        INGOT_TRY(ingot_tensor_read(values, done, length, INGOT_DTYPE_F32, chunk, err));
        ingot_sha256_add(hash, chunk, length * sizeof *chunk);
    }
    return INGOT_OK;
}

/* An estimate has no values yet, and the keys say that it is one. */
static ingot_status hash_tensor(ingot_sha256 *hash, const ingot_output_tensor *tensor, bool is_estimated,
                                ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    hash_bytes(hash, tensor->origin->info.name, strlen(tensor->origin->info.name));
    hash_number(hash, ingot_tensor_dtype(tensor->values));
    hash_bytes(hash, info->name, strlen(info->name));
    hash_number(hash, info->dtype);
    hash_bytes(hash, info->shape, info->rank * sizeof *info->shape);
    if (tensor->feedback) INGOT_TRY(hash_values(hash, ingot_feedback_factors(tensor->feedback), err));
    return hash_values(hash, is_estimated ? NULL : tensor->importance, err);
}

/* Keys that are taken from a path, which may differ between the machines that write the parts. */
static bool comes_from_path(const char *key) {
    return strcmp(key, "general.name") == 0 || strcmp(key, "quantize.imatrix.file") == 0;
}

static ingot_status record_hash(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    ingot_output *output = &plan->output;
    ingot_sha256 hash;
    ingot_sha256_start(&hash);
    hash_number(&hash, request->effort);
    hash_number(&hash, request->overflow);
    if (plan->adapter_hash) hash_number(&hash, plan->adapter_hash);
    hash_bytes(&hash, output->part_starts, (output->part_count + 1) * sizeof *output->part_starts);
    const bool is_estimated = ingot_plan_needs_sketch(plan);
    for (size_t i = 0; i < output->tensor_count; i++)
        INGOT_TRY(hash_tensor(&hash, &output->tensors[i], is_estimated, err));
    for (size_t i = 0; i < output->metadata.count; i++) {
        const ingot_metadata_entry *entry = &output->metadata.entries[i];
        if (comes_from_path(entry->key)) continue;
        hash_bytes(&hash, entry->key, strlen(entry->key));
        hash_number(&hash, entry->type);
        hash_bytes(&hash, entry->encoded, entry->size);
    }
    char hex[INGOT_SHA256_HEX_LENGTH + 1];
    ingot_sha256_finish(&hash, hex);
    return ingot_metadata_set_string(&output->metadata, INGOT_PLAN_KEY, hex, err);
}

static ingot_status check_request(const ingot_request *request, const ingot_plan *plan, ingot_error *err) {
    if ((request->parts > 1 || request->split_max_size > 0) && !plan->container->part_overhead) {
        return ingot_in_file(
            plan->output.path,
            ingot_fail(err, INGOT_ERR_UNSUPPORTED, "%s cannot be split into shards", plan->container->name), err);
    }
    if (request->parts <= ingot_max(plan->output.tensor_count, 1)) return INGOT_OK;
    return ingot_in_file(plan->output.path,
                         ingot_fail(err, INGOT_ERR_UNSUPPORTED, "%zu parts are more than its %zu tensors",
                                    request->parts, plan->output.tensor_count),
                         err);
}

ingot_status ingot_plan_cut_parts(const ingot_request *request, ingot_plan *plan, ingot_error *err) {
    ingot_output *output = &plan->output;
    INGOT_TRY(check_request(request, plan, err));
    const size_t kept = ingot_kept_part_count(request, plan);
    output->part_starts = calloc(output->tensor_count + kept + 1, sizeof *output->part_starts);
    if (!output->part_starts) return ingot_fail_memory(err);
    output->part_count = 1;
    if (kept > 1) cut_as_input(output, kept);
    if (request->keep_split && kept == 1) INGOT_TRY(number_lone_part(output, err));
    if (request->split_max_size > 0) INGOT_TRY(cut_by_size(plan, request->split_max_size, err));
    if (request->parts > 1) cut_evenly(output, request->parts);
    output->part_starts[output->part_count] = output->tensor_count;
    if (output->part_count > 1 && plan->folder && ingot_starts_with(ingot_path_name(output->path), "adapter_model.")) {
        return ingot_in_file(request->path,
                             ingot_fail(err, INGOT_ERR_UNSUPPORTED, "PEFT loads no adapter that is in shards"), err);
    }
    if (output->part_count > INGOT_MAX_PARTS) {
        return ingot_in_file(output->path,
                             ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "%zu parts are past the limit of %d",
                                        output->part_count, INGOT_MAX_PARTS),
                             err);
    }
    return request->parts > 1 ? record_hash(request, plan, err) : INGOT_OK;
}
