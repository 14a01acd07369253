/* Writing ONNX. The source's message is copied field by field, but for its tensors' data, the names that change, the
 * nodes that restore a type, and the metadata. A model from another container is written as additions to an empty
 * graph. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/path.h"
#include "base/text.h"
#include "format/onnx/changes.h"
#include "format/onnx/draft.h"

#define DATA_SUFFIX ".data"

enum {
    LARGEST_MESSAGE = INT32_MAX - (1 << 10), /* Parsers stop a few bytes short of 2 GiB. */
    SMALLEST_EXTERNAL = 1 << 10,             /* Shape inference cannot read external data. */
    PAGE_BYTES = 4096,
    SMALL_ALIGNMENT = 64
};

typedef struct {
    ingot_output *output;
    const ingot_onnx_graph *graph;
    ingot_onnx_changes changes;
    uint64_t ir_version;
    char *data_path;
    ingot_onnx_window window;
    ingot_bytes scratch;

    /* One attempt. */
    uint64_t external_from; /* Tensors of this many bytes go to the data file, besides those that were external. */
    ingot_onnx_draft model, data;
    size_t next_site;
    size_t edits; /* A message in which none were made is copied whole. */
    bool has_added;
    bool is_in_definition; /* Of a listed tensor: in it, or in its Constant node. */
} writer;

/* ---- New fields */

static void put_varint(writer *w, uint32_t number, uint64_t value) {
    const size_t old_size = w->model.text.size;
    ingot_protobuf_put_varint(&w->model.text, number, value);
    ingot_onnx_draft_text(&w->model, old_size);
}

static void put_bytes(writer *w, uint32_t number, const void *bytes, size_t length) {
    const size_t old_size = w->model.text.size;
    ingot_protobuf_put_bytes(&w->model.text, number, bytes, length);
    ingot_onnx_draft_text(&w->model, old_size);
}

static void put_pair(writer *w, uint32_t number, const char *key, const void *value, size_t length) {
    const ingot_onnx_opening pair = ingot_onnx_draft_open(&w->model);
    put_bytes(w, ONNX_PAIR_KEY, key, strlen(key));
    put_bytes(w, ONNX_PAIR_VALUE, value, length);
    ingot_onnx_draft_close(&w->model, pair, number);
}

static void put_external_count(writer *w, const char *key, uint64_t count) {
    char text[32];
    put_pair(w, ONNX_TENSOR_EXTERNAL, key, text, (size_t)snprintf(text, sizeof text, "%" PRIu64, count));
}

/* Refers to the next `size` bytes of the data file. */
static void put_reference(writer *w, uint64_t size) {
    ingot_onnx_draft_align(&w->data, size >= PAGE_BYTES ? PAGE_BYTES : SMALL_ALIGNMENT);
    const char *location = ingot_path_name(w->data_path);
    put_pair(w, ONNX_TENSOR_EXTERNAL, "location", location, strlen(location));
    put_external_count(w, "offset", w->data.size);
    put_external_count(w, "length", size);
    put_varint(w, ONNX_TENSOR_LOCATION, 1);
}

static void put_values(writer *w, ingot_output_tensor *tensor, bool was_external) {
    if (tensor->info.bytes >= (was_external ? 1 : w->external_from)) {
        put_reference(w, tensor->info.bytes);
        ingot_onnx_draft_tensor(&w->data, tensor);
        return;
    }
    const ingot_onnx_opening raw = ingot_onnx_draft_open(&w->model);
    ingot_onnx_draft_tensor(&w->model, tensor);
    ingot_onnx_draft_close(&w->model, raw, ONNX_TENSOR_RAW);
}

static void put_shape_and_type(writer *w, const ingot_tensor_info *info) {
    for (size_t k = 0; k < info->rank; k++) put_varint(w, ONNX_TENSOR_DIMS, info->shape[k]);
    put_varint(w, ONNX_TENSOR_TYPE, ingot_onnx_type_id(info->dtype));
}

static void put_added_initializers(writer *w) {
    for (size_t i = 0; i < w->changes.added_count; i++) {
        ingot_output_tensor *tensor = w->changes.added[i];
        const ingot_onnx_opening initializer = ingot_onnx_draft_open(&w->model);
        put_shape_and_type(w, &tensor->info);
        put_bytes(w, ONNX_TENSOR_NAME, tensor->info.name, strlen(tensor->info.name));
        put_values(w, tensor, false);
        ingot_onnx_draft_close(&w->model, initializer, ONNX_GRAPH_INITIALIZER);
        w->edits++;
    }
    w->has_added = true;
}

static void put_metadata(writer *w) {
    const ingot_metadata *metadata = &w->output->metadata;
    for (size_t i = 0; i < metadata->count; i++) {
        w->scratch.size = 0;
        ingot_metadata_entry_as_text(&metadata->entries[i], &w->scratch);
        put_pair(w, ONNX_MODEL_METADATA, metadata->entries[i].key, w->scratch.data, w->scratch.size);
    }
}

/* ---- The source's fields */

static ingot_status rewrite(void *context, const ingot_onnx_field *field, ingot_error *err);

static void copy_field(writer *w, const ingot_onnx_field *field) {
    ingot_onnx_draft_copy(&w->model, w->graph->file, field->head, field->end - field->head);
}

static ingot_status rewrite_name(writer *w, const ingot_onnx_field *field, ingot_error *err) {
    INGOT_TRY(ingot_onnx_bytes(&w->window, field, INGOT_ONNX_MAX_NAME_BYTES, &w->scratch, err));
    const char *name = ingot_onnx_new_name(&w->changes, &w->scratch, w->is_in_definition);
    if (name) {
        put_bytes(w, field->number, name, strlen(name));
        w->edits++;
    } else {
        copy_field(w, field);
    }
    return INGOT_OK;
}

static ingot_status rewrite_all_but_data(void *context, const ingot_onnx_field *field, ingot_error *err) {
    switch (field->number) {
    case ONNX_TENSOR_FLOATS:
    case ONNX_TENSOR_INT32S:
    case ONNX_TENSOR_INT64S:
    case ONNX_TENSOR_RAW:
    case ONNX_TENSOR_DOUBLES:
    case ONNX_TENSOR_UINT64S:
    case ONNX_TENSOR_EXTERNAL:
    case ONNX_TENSOR_LOCATION: return INGOT_OK;
    default: return rewrite(context, field, err);
    }
}

static ingot_status rewrite_name_and_extras(void *context, const ingot_onnx_field *field, ingot_error *err) {
    const bool is_written = field->number == ONNX_TENSOR_DIMS || field->number == ONNX_TENSOR_TYPE;
    return is_written ? INGOT_OK : rewrite_all_but_data(context, field, err);
}

static ingot_status rewrite_site(writer *w, const ingot_onnx_field *field, ingot_error *err) {
    const ingot_onnx_site *site = &w->graph->sites[w->next_site];
    ingot_output_tensor *tensor = w->changes.kept[w->next_site++];
    w->edits++;
    if (site->name && !tensor) return INGOT_OK;
    const ingot_onnx_opening opening = ingot_onnx_draft_open(&w->model);
    if (tensor) {
        put_shape_and_type(w, &tensor->info);
        w->is_in_definition = true;
        INGOT_TRY(ingot_onnx_each(&w->window, field, rewrite_name_and_extras, w, err));
        w->is_in_definition = site->is_constant;
        put_values(w, tensor, site->external != NULL);
    } else {
        INGOT_TRY(ingot_onnx_each(&w->window, field, rewrite_all_but_data, w, err));
        put_reference(w, ingot_buffer_size(site->external));
        ingot_onnx_draft_copy(&w->data, site->external, 0, ingot_buffer_size(site->external));
    }
    ingot_onnx_draft_close(&w->model, opening, field->number);
    return INGOT_OK;
}

static void put_restoration(writer *w, size_t site) {
    if (!w->changes.restorations[site].name) return;
    const size_t old_size = w->model.text.size;
    ingot_onnx_restoration_put(&w->changes.restorations[site], w->changes.uses.opset, &w->model.text);
    ingot_onnx_draft_text(&w->model, old_size);
}

/* Those of a graph's initializers, which must come before any node that uses them. */
static void put_restorations(writer *w, const ingot_onnx_field *graph) {
    for (size_t i = w->next_site; i < w->graph->site_count && w->graph->sites[i].start < graph->end; i++) {
        if (w->graph->sites[i].holder == graph->start) put_restoration(w, i);
    }
}

static ingot_status rewrite_message(writer *w, const ingot_onnx_field *field, ingot_error *err) {
    const size_t edits = w->edits;
    const ingot_onnx_opening opening = ingot_onnx_draft_open(&w->model);
    if (field->kind == ONNX_GRAPH && w->changes.renames) put_restorations(w, field);
    INGOT_TRY(ingot_onnx_each(&w->window, field, rewrite, w, err));
    if (field->kind == ONNX_GRAPH && field->depth == 1 && !w->has_added) put_added_initializers(w);
    if (w->edits > edits) {
        ingot_onnx_draft_close(&w->model, opening, field->number);
    } else {
        ingot_onnx_draft_take_back(&w->model, opening);
        copy_field(w, field);
    }
    return INGOT_OK;
}

static ingot_status rewrite_constant(writer *w, const ingot_onnx_field *node, ingot_error *err) {
    const size_t site = w->next_site;
    w->is_in_definition = true;
    INGOT_TRY(rewrite_message(w, node, err));
    w->is_in_definition = false;
    put_restoration(w, site);
    return INGOT_OK;
}

/* Older models list initializers among the inputs. A value that nodes now make can be none. */
static ingot_status rewrite_input(writer *w, const ingot_onnx_field *input, ingot_error *err) {
    INGOT_TRY(ingot_onnx_text(&w->window, input, ONNX_VALUE_INFO_NAME, &w->scratch, err));
    if (!ingot_onnx_is_restored(&w->changes, &w->scratch)) return rewrite_message(w, input, err);
    w->edits++;
    return INGOT_OK;
}

static ingot_status rewrite(void *context, const ingot_onnx_field *field, ingot_error *err) {
    writer *w = context;
    const ingot_onnx_site *next = w->next_site < w->graph->site_count ? &w->graph->sites[w->next_site] : NULL;
    if (field->kind == ONNX_TENSOR && next && next->start == field->start) return rewrite_site(w, field, err);
    if (field->kind == ONNX_NODE && next && next->holder == field->start) return rewrite_constant(w, field, err);
    if (field->kind == ONNX_ABOUT_VALUE && field->number == ONNX_GRAPH_INPUT && field->depth == 2 && w->changes.renames)
        return rewrite_input(w, field, err);
    if (ingot_onnx_is_message(field)) return rewrite_message(w, field, err);
    if (field->kind == ONNX_VALUE_NAME && w->changes.renames) return rewrite_name(w, field, err);
    copy_field(w, field);
    return INGOT_OK;
}

static ingot_status rewrite_model_field(void *context, const ingot_onnx_field *field, ingot_error *err) {
    const bool is_written = field->number == ONNX_MODEL_IR_VERSION || field->number == ONNX_MODEL_METADATA;
    return is_written ? INGOT_OK : rewrite(context, field, err);
}

/* ---- The whole */

static ingot_status draft_files(writer *w, uint64_t external_from, ingot_error *err) {
    ingot_onnx_draft_free(&w->model);
    ingot_onnx_draft_free(&w->data);
    w->external_from = external_from;
    w->next_site = 0;
    w->has_added = false;
    put_varint(w, ONNX_MODEL_IR_VERSION, w->ir_version);
    const ingot_onnx_field whole = ingot_onnx_whole(w->graph->file);
    INGOT_TRY(ingot_onnx_each(&w->window, &whole, rewrite_model_field, w, err));
    if (w->next_site < w->graph->site_count || !w->has_added)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "the input was changed while open");
    put_metadata(w);
    return ingot_bytes_check(&w->scratch, err);
}

/* One file if it fits. Otherwise more and more of the tensors move out. */
static ingot_status draft_to_fit(writer *w, ingot_error *err) {
    static const uint64_t thresholds[] = {UINT64_MAX, SMALLEST_EXTERNAL, 1};
    for (size_t i = 0; i < INGOT_COUNT_OF(thresholds); i++) {
        INGOT_TRY(draft_files(w, thresholds[i], err));
        if (w->model.size <= LARGEST_MESSAGE) return INGOT_OK;
    }
    return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "even without its weights, the model passes protobuf's 2 GiB");
}

static ingot_status publish(writer *w, const ingot_onnx_draft *draft, const char *path, ingot_error *err) {
    size_t file;
    INGOT_TRY(ingot_output_add_file(w->output, strdup(path), 0, &file, err));
    return ingot_onnx_draft_publish(draft, w->output, file, err);
}

/* Tensors that are as they were ask for no newer version than the source's. */
static ingot_status check_tensor(writer *w, const ingot_output_tensor *tensor, bool is_added, ingot_error *err) {
    const ingot_tensor_info *info = &tensor->info;
    if (is_added || info->dtype != tensor->origin->info.dtype)
        w->ir_version = ingot_max(w->ir_version, ingot_onnx_version_for(info->dtype).ir_version);
    const size_t length = strlen(info->name);
    if (!is_added && strcmp(info->name, tensor->origin->info.name) == 0) return INGOT_OK;
    if (length > 0 && length <= INGOT_ONNX_MAX_NAME_BYTES && ingot_utf8_prefix(info->name, length) == length)
        return INGOT_OK;
    return ingot_in_tensor(info->name,
                           ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                                      "ONNX needs a UTF-8 name of 1 to %d bytes; change it with --rename REGEX=NEW",
                                      INGOT_ONNX_MAX_NAME_BYTES),
                           err);
}

static ingot_status write_graph(writer *w, ingot_error *err) {
    INGOT_TRY(ingot_onnx_changes_find(w->output, w->graph, &w->changes, err));
    for (size_t i = 0; i < w->graph->site_count; i++) {
        if (w->changes.kept[i]) INGOT_TRY(check_tensor(w, w->changes.kept[i], false, err));
    }
    for (size_t i = 0; i < w->changes.added_count; i++) INGOT_TRY(check_tensor(w, w->changes.added[i], true, err));
    INGOT_TRY(draft_to_fit(w, err));
    INGOT_TRY(publish(w, &w->model, w->output->path, err));
    const bool has_data = w->data.count > 0 || w->data.text.failed;
    return has_data ? publish(w, &w->data, w->data_path, err) : INGOT_OK;
}

static ingot_status lay_out_graph(ingot_output *output, const ingot_onnx_graph *graph, ingot_error *err) {
    writer w = {output, graph, .ir_version = graph->ir_version, .window = {.file = graph->file}};
    w.data_path = ingot_format_text("%s" DATA_SUFFIX, output->path);
    if (!w.data_path) return ingot_fail_memory(err);
    const ingot_status status = write_graph(&w, err);
    ingot_onnx_changes_free(&w.changes);
    ingot_onnx_draft_free(&w.model);
    ingot_onnx_draft_free(&w.data);
    ingot_bytes_free(&w.scratch);
    free(w.data_path);
    return status;
}

static ingot_status make_empty_graph(const ingot_output *output, ingot_onnx_graph *out, ingot_error *err) {
    ingot_onnx_version newest = ingot_onnx_version_for(INGOT_DTYPE_F32);
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_onnx_version needed = ingot_onnx_version_for(output->tensors[i].info.dtype);
        if (needed.ir_version > newest.ir_version) newest = needed;
    }
    *out = (ingot_onnx_graph){.ir_version = newest.ir_version};
    ingot_bytes model = {0}, inner = {0};
    ingot_protobuf_put_bytes(&model, ONNX_MODEL_PRODUCER, "ingot", strlen("ingot"));
    ingot_protobuf_put_bytes(&inner, ONNX_GRAPH_NAME, "weights", strlen("weights"));
    ingot_onnx_put_message(&model, ONNX_MODEL_GRAPH, &inner);
    ingot_protobuf_put_varint(&inner, ONNX_OPSET_VERSION, newest.opset);
    ingot_onnx_put_message(&model, ONNX_MODEL_OPSET, &inner);
    ingot_status status = ingot_bytes_check(&model, err);
    if (status == INGOT_OK) status = ingot_buffer_copy_of(model.data, model.size, &out->file, err);
    ingot_bytes_free(&model);
    return status;
}

ingot_status ingot_onnx_lay_out(ingot_output *output, ingot_error *err) {
    if (output->origin->container == &ingot_onnx) return lay_out_graph(output, output->origin->remainder, err);
    ingot_onnx_graph empty;
    INGOT_TRY(make_empty_graph(output, &empty, err));
    const ingot_status status = lay_out_graph(output, &empty, err);
    ingot_buffer_release(empty.file);
    return status;
}
