/* Finding an ONNX model's tensors: initializers, and Constant nodes that hold weights, in the graph and its subgraphs.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "format/onnx/onnx.h"
#include "format/onnx/tensor.h"

enum { STRING_TYPE_ID = 8, FIRST_IR_WITH_OPSETS = 3, MOST_KEYS = 1 << 20 };

typedef struct {
    const ingot_input *input;
    ingot_model *model;
    ingot_onnx_graph *graph;
    ingot_onnx_window window;
    ingot_onnx_data_files data_files;
    ingot_bytes name, text;
    uint64_t metadata_bytes;
    bool has_graph, has_opset;
    size_t left_out; /* Initializers that have no form in ingot. */
} reader;

typedef enum { UNLISTED, MAIN_INITIALIZER, INNER_INITIALIZER, CONSTANT } role;

/* The fields of `message` are being visited. */
typedef struct scope {
    reader *reader;
    const ingot_onnx_field *message;
    struct scope *outer;
    bool is_listed;  /* False inside functions, training information and sparse tensors. */
    bool has_tensor; /* For a node. A Constant has only one, so it is examined once. */
} scope;

static const char *text_of(const ingot_bytes *bytes) { return (const char *)bytes->data; }

static void free_graph(void *remainder) {
    ingot_onnx_graph *graph = remainder;
    for (size_t i = 0; i < graph->site_count; i++) {
        free(graph->sites[i].name);
        free(graph->sites[i].graph_name);
        ingot_buffer_release(graph->sites[i].external);
    }
    free(graph->sites);
    free(graph);
}

static ingot_status add_site(ingot_onnx_graph *graph, uint64_t start, ingot_onnx_site **out, ingot_error *err) {
    if (graph->site_count == INGOT_MAX_TENSORS)
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its tensors are past the limit of %d", INGOT_MAX_TENSORS);
    ingot_onnx_site *sites = ingot_grow(graph->sites, &graph->site_capacity, graph->site_count + 1, sizeof *sites);
    if (!sites) return ingot_fail_memory(err);
    graph->sites = sites;
    *out = &sites[graph->site_count++];
    **out = (ingot_onnx_site){.start = start};
    return INGOT_OK;
}

/* ---- Tensors. `r->name` is the name of the one at hand. */

/* Exporters write thousands of Constants that are single numbers, shapes or axes. */
static bool holds_weights(const ingot_onnx_tensor *constant) {
    uint64_t count;
    if (!ingot_checked_product(constant->shape, constant->rank, &count)) return true;
    const bool is_index_list = constant->type_id == ingot_onnx_type_id(INGOT_DTYPE_I64) && constant->rank == 1;
    return count > (is_index_list ? INGOT_MAX_RANK : 1);
}

/* Subgraphs have names of their own, so a later tensor of the same name gets its place in the list as a suffix. */
static ingot_status name_site(reader *r, role kind, ingot_onnx_site *site, ingot_error *err) {
    site->is_constant = kind == CONSTANT;
    site->graph_name = strdup(text_of(&r->name));
    if (kind != MAIN_INITIALIZER && ingot_model_find(r->model, text_of(&r->name), NULL))
        ingot_bytes_printf(&r->name, "#%zu", r->model->count);
    site->name = strdup(text_of(&r->name));
    return site->graph_name && site->name ? ingot_bytes_check(&r->name, err) : ingot_fail_memory(err);
}

static ingot_status in_tensor(const reader *r, ingot_status status, ingot_error *err) {
    return ingot_in_tensor(text_of(&r->name), status, err);
}

static ingot_status list_tensor(reader *r, const ingot_onnx_tensor *found, const ingot_onnx_site *site,
                                ingot_error *err) {
    ingot_dtype dtype;
    if (!ingot_onnx_find_type_id(found->type_id, &dtype)) {
        char type[64];
        snprintf(type, sizeof type, "ONNX data_type %" PRId64, (int64_t)found->type_id);
        return ingot_model_add_unknown(r->model, site->name, strlen(site->name), type, found->shape, found->rank,
                                       r->input->path, err);
    }
    ingot_tensor *tensor;
    INGOT_TRY(in_tensor(
        r, ingot_onnx_tensor_open(&r->window, r->input->bytes, found, dtype, site->external, &tensor, err), err));
    return ingot_model_adopt(r->model, site->name, strlen(site->name), tensor, r->input->path, err);
}

/* `holder` is the node of a Constant, whose output gives the name, or the graph of an initializer. */
static ingot_status add_tensor(reader *r, const ingot_onnx_field *message, role kind, const ingot_onnx_field *holder,
                               ingot_error *err) {
    INGOT_TRY(kind == CONSTANT ? ingot_onnx_text(&r->window, holder, ONNX_NODE_OUTPUT, &r->name, err)
                               : ingot_onnx_text(&r->window, message, ONNX_TENSOR_NAME, &r->name, err));
    ingot_onnx_tensor found;
    INGOT_TRY(in_tensor(r, ingot_onnx_tensor_parse(&r->window, message, &found, err), err));
    if (kind == CONSTANT && !holds_weights(&found)) kind = UNLISTED;
    if (kind != UNLISTED && found.type_id == STRING_TYPE_ID) {
        kind = UNLISTED;
        r->left_out++;
    }
    if (kind == UNLISTED && !found.is_external) return INGOT_OK;

    ingot_onnx_site *site;
    INGOT_TRY(add_site(r->graph, message->start, &site, err));
    if (found.is_external)
        INGOT_TRY(
            in_tensor(r, ingot_onnx_external_data(&r->window, &r->data_files, message, &site->external, err), err));
    if (kind == UNLISTED) return INGOT_OK;
    site->holder = holder->start;
    INGOT_TRY(name_site(r, kind, site, err));
    return list_tensor(r, &found, site, err);
}

/* ---- The first pass: the model's own fields, and the initializers of its main graph */

static ingot_status add_metadata(reader *r, const ingot_onnx_field *pair, ingot_error *err) {
    r->metadata_bytes += pair->value;
    if (r->metadata_bytes > INGOT_ONNX_MAX_METADATA_BYTES || r->model->metadata.count == MOST_KEYS) {
        return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "its metadata is past the limit of %d keys or %d bytes",
                          MOST_KEYS, INGOT_ONNX_MAX_METADATA_BYTES);
    }
    ingot_onnx_field value;
    INGOT_TRY(ingot_onnx_text(&r->window, pair, ONNX_PAIR_KEY, &r->name, err));
    INGOT_TRY(ingot_onnx_find(&r->window, pair, ONNX_PAIR_VALUE, &value, err));
    INGOT_TRY(ingot_onnx_bytes(&r->window, &value, INGOT_ONNX_MAX_METADATA_BYTES, &r->text, err));
    return ingot_metadata_set_text(&r->model->metadata, text_of(&r->name), text_of(&r->text), r->text.size, err);
}

static ingot_status visit_main_graph(void *context, const ingot_onnx_field *field, ingot_error *err) {
    const scope *s = context;
    return field->kind == ONNX_TENSOR ? add_tensor(s->reader, field, MAIN_INITIALIZER, s->message, err) : INGOT_OK;
}

static ingot_status visit_model(void *context, const ingot_onnx_field *field, ingot_error *err) {
    reader *r = context;
    if (ingot_onnx_is(field, ONNX_MODEL_IR_VERSION, INGOT_WIRE_VARINT)) r->graph->ir_version = field->value;
    if (ingot_onnx_is(field, ONNX_MODEL_METADATA, INGOT_WIRE_BYTES)) return add_metadata(r, field, err);
    r->has_opset |= field->number == ONNX_MODEL_OPSET;
    if (field->kind != ONNX_GRAPH) return INGOT_OK;
    r->has_graph |= field->value > 0;
    return ingot_onnx_each(&r->window, field, visit_main_graph, &(scope){.reader = r, .message = field}, err);
}

/* ---- The second pass: all other tensors */

static ingot_status is_constant_node(reader *r, const ingot_onnx_field *node, bool *out, ingot_error *err) {
    INGOT_TRY(ingot_onnx_text(&r->window, node, ONNX_NODE_OPERATOR, &r->text, err));
    *out = strcmp(text_of(&r->text), "Constant") == 0;
    INGOT_TRY(ingot_onnx_text(&r->window, node, ONNX_NODE_DOMAIN, &r->text, err));
    *out &= r->text.size == 0 || strcmp(text_of(&r->text), "ai.onnx") == 0;
    return INGOT_OK;
}

static ingot_status add_attribute_tensor(scope *node, const ingot_onnx_field *tensor, ingot_error *err) {
    bool is_constant = false;
    if (!node->has_tensor) INGOT_TRY(is_constant_node(node->reader, node->message, &is_constant, err));
    node->has_tensor = true;
    return add_tensor(node->reader, tensor, is_constant ? CONSTANT : UNLISTED, node->message, err);
}

static ingot_status add_inner_tensor(const scope *s, const ingot_onnx_field *tensor, ingot_error *err) {
    if (!s->is_listed) return add_tensor(s->reader, tensor, UNLISTED, s->message, err);
    if (s->message->kind == ONNX_ATTRIBUTE) return add_attribute_tensor(s->outer, tensor, err);
    const bool is_main = s->outer->message->kind == ONNX_MODEL;
    return is_main ? INGOT_OK : add_tensor(s->reader, tensor, INNER_INITIALIZER, s->message, err);
}

static ingot_status visit_inner(void *context, const ingot_onnx_field *field, ingot_error *err) {
    scope *s = context;
    if (field->kind == ONNX_TENSOR) return add_inner_tensor(s, field, err);
    if (!ingot_onnx_is_message(field)) return INGOT_OK;
    s->reader->left_out += s->is_listed && field->kind == ONNX_SPARSE_TENSOR;
    const bool leads_to_listed = field->kind == ONNX_GRAPH || field->kind == ONNX_NODE || field->kind == ONNX_ATTRIBUTE;
    scope inner = {s->reader, field, s, .is_listed = s->is_listed && leads_to_listed};
    return ingot_onnx_each(&s->reader->window, field, visit_inner, &inner, err);
}

static int compare_sites(const void *left, const void *right) {
    const ingot_onnx_site *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static ingot_status read_model(reader *r, ingot_error *err) {
    const ingot_onnx_field whole = ingot_onnx_whole(r->input->bytes);
    INGOT_TRY(ingot_onnx_each(&r->window, &whole, visit_model, r, err));
    if (!r->has_graph || !ingot_onnx_is_ir_version(r->graph->ir_version)) {
        return ingot_fail(err, INGOT_ERR_UNKNOWN_FORMAT,
                          "unrecognised format, or truncated: it starts as an ONNX model does, but has no %s",
                          r->has_graph ? "valid ir_version" : "graph");
    }
    INGOT_TRY(ingot_onnx_each(&r->window, &whole, visit_inner, &(scope){r, &whole, .is_listed = true}, err));
    if (r->graph->site_count > 0) qsort(r->graph->sites, r->graph->site_count, sizeof *r->graph->sites, compare_sites);
    if (!r->has_opset && r->graph->ir_version >= FIRST_IR_WITH_OPSETS)
        ingot_warn(&r->model->notes, NULL, "it has no opset_import, so it cannot run; it may be truncated");
    if (r->left_out > 0) {
        ingot_warn(&r->model->notes, NULL, "%zu string or sparse tensor(s) are not listed; only ONNX output keeps them",
                   r->left_out);
    }
    return INGOT_OK;
}

ingot_status ingot_onnx_read(const ingot_input *input, ingot_model *model, ingot_error *err) {
    ingot_onnx_graph *graph = model->remainder = calloc(1, sizeof *graph);
    if (!graph) return ingot_fail_memory(err);
    model->free_remainder = free_graph;
    graph->file = input->bytes;
    reader r = {input, model, graph, .window = {.file = input->bytes},
                .data_files = {.model = model, .model_path = input->path}};
    const ingot_status status = read_model(&r, err);
    ingot_onnx_data_files_free(&r.data_files);
    ingot_bytes_free(&r.name);
    ingot_bytes_free(&r.text);
    return status;
}
