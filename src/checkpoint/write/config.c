#include "checkpoint/write/config.h"

#include "base/json_writer.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"

const char *ingot_torch_name(ingot_dtype dtype) {
    switch (dtype) {
    case INGOT_DTYPE_F16: return "float16";
    case INGOT_DTYPE_BF16: return "bfloat16";
    case INGOT_DTYPE_F32: return "float32";
    case INGOT_DTYPE_F64: return "float64";
    default: return NULL;
    }
}

/* An array or an object that is being written. */
typedef struct {
    ingot_bytes *out;
    int depth;
    bool has_items;
} list;

static void start_item(list *l) {
    ingot_bytes_printf(l->out, "%s\n%*s", l->has_items ? "," : "", 2 * (l->depth + 1), "");
    l->has_items = true;
}

static void start_member(list *l, const char *key, size_t length) {
    start_item(l);
    ingot_json_write_text(l->out, key, length);
    ingot_bytes_text(l->out, ": ");
}

static void end_list(const list *l, const char *bracket) {
    if (l->has_items) ingot_bytes_printf(l->out, "\n%*s", 2 * l->depth, "");
    ingot_bytes_text(l->out, bracket);
}

static bool write_object(const ingot_json *object, const ingot_config_edit *edit, int depth, ingot_bytes *out);

static void write_unchanged(const ingot_json *value, int depth, ingot_bytes *out) {
    if (value->kind == INGOT_JSON_OBJECT) {
        write_object(value, &(ingot_config_edit){0}, depth, out);
    } else if (value->kind == INGOT_JSON_ARRAY) {
        list items = {out, depth, false};
        ingot_bytes_text(out, "[");
        INGOT_JSON_EACH_ITEM (item, value) {
            start_item(&items);
            write_unchanged(item, depth + 1, out);
        }
        end_list(&items, "]");
    } else {
        ingot_json_write_value(out, value);
    }
}

/* The parts of a multimodal model have configurations of their own, which the edit reaches too. */
static bool write_member(list *members, const ingot_json *key, const ingot_config_edit *edit) {
    const ingot_json *value = key + 1;
    const bool is_quantization = ingot_is_quantization_member(key);
    if (is_quantization && edit->drops_quantization) return true;
    /* It names a file of the input's, and the output's weights have the usual name. */
    if (members->depth == 0 && ingot_json_equals(key, "transformers_weights")) return true;
    start_member(members, key->text, key->length);
    if (edit->dtype && ingot_json_string(value) &&
        (ingot_json_equals(key, "torch_dtype") || ingot_json_equals(key, "dtype"))) {
        ingot_json_write_string(members->out, edit->dtype);
        return !ingot_json_equals(value, edit->dtype);
    }
    if (value->kind == INGOT_JSON_OBJECT && !is_quantization && ingot_ends_with(key->text, "_config")) {
        return write_object(value, &(ingot_config_edit){edit->drops_quantization, NULL, edit->dtype},
                            members->depth + 1, members->out);
    }
    write_unchanged(value, members->depth + 1, members->out);
    return false;
}

static bool write_object(const ingot_json *object, const ingot_config_edit *edit, int depth, ingot_bytes *out) {
    list members = {out, depth, false};
    bool has_changed = edit->quantization != NULL;
    ingot_bytes_text(out, "{");
    INGOT_JSON_EACH_KEY (key, object) {
        has_changed |= write_member(&members, key, edit);
    }
    if (edit->quantization) {
        start_member(&members, INGOT_QUANTIZATION_KEY, sizeof INGOT_QUANTIZATION_KEY - 1);
        write_unchanged(edit->quantization, depth + 1, out);
    }
    end_list(&members, "}");
    return has_changed;
}

bool ingot_config_write(const ingot_json *config, const ingot_config_edit *edit, ingot_bytes *out) {
    const bool has_changed = write_object(config, edit, 0, out);
    ingot_bytes_text(out, "\n");
    return has_changed;
}
