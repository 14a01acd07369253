#include "json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print.h"

void cli_json_value(const ingot_value *value) {
    char *json;
    ingot_error error;
    if (ingot_value_to_json(value, &json, &error) != INGOT_OK) exit(cli_fail(&error));
    fputs(json, stdout);
    ingot_free(json);
}

void cli_json_string(const char *text) {
    if (text) {
        cli_json_value(&(ingot_value){INGOT_VALUE_STRING, .as.string = {text, strlen(text)}});
    } else {
        fputs("null", stdout);
    }
}

void cli_json_number(double number) { cli_json_value(&(ingot_value){INGOT_VALUE_F64, .as.f = number}); }

void cli_json_number_field(const char *name, double number) {
    printf(", \"%s\": ", name);
    cli_json_number(number);
}

void cli_json_next_line(size_t index) { fputs(index > 0 ? ",\n    " : "\n    ", stdout); }

void cli_json_end_lines(size_t count, const char *closing) { printf("%s%s", count > 0 ? "\n  " : "", closing); }

void cli_json_open_tensor(const ingot_tensor_info *info) {
    fputs("{\"name\": ", stdout);
    cli_json_string(info->name);
    printf(", \"dtype\": \"%s\", \"shape\": [", info->unknown_type ? "unknown" : ingot_dtype_name(info->dtype));
    for (size_t k = 0; k < info->rank; k++) printf("%s%" PRIu64, k > 0 ? ", " : "", info->shape[k]);
    if (info->unknown_type) {
        fputs("], \"bytes\": null, \"unknown_type\": ", stdout);
        cli_json_string(info->unknown_type);
    } else {
        printf("], \"bytes\": %" PRIu64, info->bytes);
    }
    if (info->scheme) {
        fputs(", \"scheme\": ", stdout);
        cli_json_string(info->scheme);
    }
}

void cli_json_note_items(const ingot_notes *notes, ingot_severity severity, size_t *count) {
    const ingot_note *note;
    for (size_t i = 0; (note = ingot_notes_at(notes, i)); i++) {
        if (note->severity != severity) continue;
        cli_json_next_line((*count)++);
        fputs("{\"message\": ", stdout);
        cli_json_string(note->message);
        if (note->tensor) {
            fputs(", \"tensor\": ", stdout);
            cli_json_string(note->tensor);
        }
        putchar('}');
    }
}

void cli_json_notes(const ingot_notes *notes, ingot_severity severity) {
    size_t count = 0;
    putchar('[');
    cli_json_note_items(notes, severity, &count);
    cli_json_end_lines(count, "]");
}
