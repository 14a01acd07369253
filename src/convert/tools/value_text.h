/* Metadata values from text. */
#ifndef INGOT_CONVERT_TOOLS_VALUE_TEXT_H
#define INGOT_CONVERT_TOOLS_VALUE_TEXT_H

#include "format/value.h"

typedef struct {
    ingot_value_type type; /* Of its items, if it is an array. */
    bool is_array;
} ingot_value_form;

static inline ingot_value_form ingot_form_of(const ingot_value *value) {
    const bool is_array = value->type == INGOT_VALUE_ARRAY;
    return (ingot_value_form){is_array ? value->as.array.type : value->type, is_array};
}

/* If `*text` starts with "TYPE:" or "TYPE[]:", it sets `*form` and moves `*text` past that. It fails on what only looks
 * like a type, such as "string:". */
ingot_status ingot_form_take(const char **text, ingot_value_form *form, ingot_error *err);

/* An array is given as JSON, and its items are kept in `room`. A string points into `text`. */
ingot_status ingot_value_parse_as(ingot_value_form form, const char *text, ingot_bytes *room, ingot_value *out,
                                  ingot_error *err);

#endif
