#include "format/onnx/uses.h"

#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "format/onnx/message.h"

enum { LAST_AXIS = -1, BY_TRANS_B = -2, EVERY_INPUT = -1 };

/* The inputs that are weights, as bits, and the axis of their output channels. Other inputs may be masks, scales or
 * sizes, which rounding would change the meaning of. */
/* clang-format off */
static const struct weight_inputs {
    const char *name;
    int inputs, axis;
} operators[] = {
    {"MatMul", 2, LAST_AXIS}, {"MatMul", 1, 0}, {"Gemm", 2, BY_TRANS_B}, {"Einsum", EVERY_INPUT, LAST_AXIS},
    {"Gather", 1, 0}, {"Transpose", 1, 0}, {"Conv", 2, 0}, {"ConvTranspose", 2, 1},
    {"LSTM", 2 | 4, 1}, {"GRU", 2 | 4, 1}, {"RNN", 2 | 4, 1},
    /* What onnxruntime's optimizer fuses those into. */
    {"FusedMatMul", 2, LAST_AXIS}, {"FusedGemm", 2, BY_TRANS_B}, {"FusedConv", 2, 0}, {"Attention", 2, LAST_AXIS},
    {"EmbedLayerNormalization", 4 | 8 | 16, 0},
};
/* clang-format on */

typedef struct {
    const ingot_model *model;
    ingot_onnx_uses *uses;
    ingot_onnx_window window;
    ingot_bytes text;
} survey;

static const char *text_of(const survey *s) { return (const char *)s->text.data; }

/* Leaves `*out` alone if the message has no such number. */
static ingot_status find_number(survey *s, ingot_onnx_field rest, uint32_t number, uint64_t *out, ingot_error *err) {
    for (ingot_onnx_field field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(&s->window, &rest, &field, err));
        if (ingot_onnx_is(&field, number, INGOT_WIRE_VARINT)) *out = field.value;
    }
    return INGOT_OK;
}

static ingot_status find_trans_b(survey *s, ingot_onnx_field rest, uint64_t *out, ingot_error *err) {
    for (ingot_onnx_field field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(&s->window, &rest, &field, err));
        if (field.kind != ONNX_ATTRIBUTE) continue;
        INGOT_TRY(ingot_onnx_text(&s->window, &field, ONNX_ATTRIBUTE_NAME, &s->text, err));
        if (strcmp(text_of(s), "transB") == 0) return find_number(s, field, ONNX_ATTRIBUTE_INTEGER, out, err);
    }
    return INGOT_OK;
}

static const struct weight_inputs *row_for(const char *name, unsigned input) {
    for (size_t i = 0; i < INGOT_COUNT_OF(operators) && input < 8; i++) {
        if ((operators[i].inputs & 1 << input) && strcmp(operators[i].name, name) == 0) return &operators[i];
    }
    return NULL;
}

/* Marks the tensor whose name is in `s->text`, if there is one, and gives its index. */
static bool mark_used(survey *s, size_t *index) {
    if (!ingot_model_find(s->model, text_of(s), index)) return false;
    return s->uses->of[*index].is_used = true;
}

static bool is_float_matrix(const ingot_tensor_info *info) {
    return !info->unknown_type && ingot_dtype_is_float(info->dtype) && info->rank >= 2 && ingot_info_elements(info) > 1;
}

static ingot_status note_input(survey *s, const ingot_onnx_field *node, unsigned input, size_t index,
                               ingot_error *err) {
    const ingot_tensor_info *info = &s->model->entries[index].info;
    ingot_onnx_use *use = &s->uses->of[index];
    if (use->is_weight || !is_float_matrix(info) || input >= 8) return INGOT_OK;
    INGOT_TRY(ingot_onnx_text(&s->window, node, ONNX_NODE_OPERATOR, &s->text, err));
    const struct weight_inputs *row = row_for(text_of(s), input);
    if (!row) return INGOT_OK;
    uint64_t is_transposed = 0;
    if (row->axis == BY_TRANS_B) INGOT_TRY(find_trans_b(s, *node, &is_transposed, err));
    use->is_weight = s->uses->has_weights = true;
    use->channel_axis = row->axis >= 0 ? (size_t)row->axis : is_transposed ? 0 : info->rank - 1;
    return INGOT_OK;
}

static ingot_status visit_inputs(survey *s, const ingot_onnx_field *node, ingot_error *err) {
    unsigned input = 0;
    for (ingot_onnx_field rest = *node, field; rest.start < rest.end;) {
        INGOT_TRY(ingot_onnx_next(&s->window, &rest, &field, err));
        if (!ingot_onnx_is(&field, ONNX_NODE_INPUT, INGOT_WIRE_BYTES)) continue;
        INGOT_TRY(ingot_onnx_bytes(&s->window, &field, INGOT_ONNX_MAX_NAME_BYTES, &s->text, err));
        size_t index;
        if (mark_used(s, &index)) INGOT_TRY(note_input(s, node, input, index, err));
        input++;
    }
    return INGOT_OK;
}

static ingot_status visit_opset(survey *s, const ingot_onnx_field *opset, ingot_error *err) {
    INGOT_TRY(ingot_onnx_text(&s->window, opset, ONNX_OPSET_DOMAIN, &s->text, err));
    const bool is_standard = s->text.size == 0 || strcmp(text_of(s), "ai.onnx") == 0;
    return is_standard ? find_number(s, *opset, ONNX_OPSET_VERSION, &s->uses->opset, err) : INGOT_OK;
}

static ingot_status visit(void *context, const ingot_onnx_field *field, ingot_error *err) {
    survey *s = context;
    if (field->depth == 1 && ingot_onnx_is(field, ONNX_MODEL_OPSET, INGOT_WIRE_BYTES))
        return visit_opset(s, field, err);
    if (field->kind == ONNX_ABOUT_VALUE && field->number == ONNX_GRAPH_OUTPUT) {
        INGOT_TRY(ingot_onnx_text(&s->window, field, ONNX_VALUE_INFO_NAME, &s->text, err));
        mark_used(s, &(size_t){0});
    }
    if (field->kind == ONNX_NODE) INGOT_TRY(visit_inputs(s, field, err));
    const bool leads_to_nodes = field->kind == ONNX_GRAPH || field->kind == ONNX_NODE || field->kind == ONNX_ATTRIBUTE;
    return leads_to_nodes ? ingot_onnx_each(&s->window, field, visit, s, err) : INGOT_OK;
}

/* Nodes do not say which of several tensors of one name they mean, so those all go as the first does. */
static void share_among_namesakes(const ingot_model *model, ingot_onnx_use *uses) {
    const ingot_onnx_graph *graph = model->remainder;
    for (const ingot_onnx_site *site = graph->sites; site < graph->sites + graph->site_count; site++) {
        size_t own, first;
        if (!ingot_model_find(model, site->name, &own) || !ingot_model_find(model, site->graph_name, &first)) continue;
        const ingot_tensor_info *info = &model->entries[own].info;
        uses[own] =
            (ingot_onnx_use){uses[first].is_used || site->is_constant, uses[first].is_weight && is_float_matrix(info),
                             uses[first].channel_axis < info->rank ? uses[first].channel_axis : 0};
    }
}

ingot_status ingot_onnx_uses_find(const ingot_model *model, ingot_onnx_uses *out, ingot_error *err) {
    *out = (ingot_onnx_uses){.of = calloc(model->count + 1, sizeof *out->of)};
    if (!out->of) return ingot_fail_memory(err);
    const ingot_onnx_graph *graph = model->remainder;
    survey s = {model, out, .window = {.file = graph->file}};
    const ingot_onnx_field whole = ingot_onnx_whole(graph->file);
    const ingot_status status = ingot_onnx_each(&s.window, &whole, visit, &s, err);
    ingot_bytes_free(&s.text);
    if (graph->site_count > 0) share_among_namesakes(model, out->of);
    return status;
}
