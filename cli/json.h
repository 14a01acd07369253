/* JSON on stdout. Non-finite numbers are the strings "nan", "inf" and "-inf"; bytes that are not UTF-8 become U+FFFD.
 */
#ifndef INGOT_CLI_JSON_H
#define INGOT_CLI_JSON_H

#include <ingot/model.h>

void cli_json_value(const ingot_value *value);
void cli_json_string(const char *text); /* NULL is null. */
void cli_json_number(double number);
void cli_json_number_field(const char *name, double number); /* With a comma before it. */

/* Starts item `index` of a list or object that has one item to a line, and ends one that had `count`. */
void cli_json_next_line(size_t index);
void cli_json_end_lines(size_t count, const char *closing);

/* An object's name, dtype, shape and bytes. The caller may add fields, and closes it. */
void cli_json_open_tensor(const ingot_tensor_info *info);

/* A list of the notes of one severity: each has a message, and a tensor where there is one. */
void cli_json_notes(const ingot_notes *notes, ingot_severity severity);
/* Only their items, for an array that has `*count` so far. */
void cli_json_note_items(const ingot_notes *notes, ingot_severity severity, size_t *count);

#endif
