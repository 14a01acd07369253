/* Models for people: a row for each tensor, totals by type, and metadata values. */
#ifndef INGOT_CLI_SUMMARY_H
#define INGOT_CLI_SUMMARY_H

#include <ingot/model.h>

enum { CLI_MOST_TYPES = 128 };

typedef struct {
    const char *name;
    uint64_t tensors, values, bytes;
} cli_total;

/* Start from zero. */
typedef struct {
    cli_total all, types[CLI_MOST_TYPES];
    size_t type_count;
    size_t name_width, type_width, shape_width; /* Of the columns that rows need. */
} cli_summary;

/* Its scheme, its dtype or "unknown". */
const char *cli_type_name(const ingot_tensor_info *info);

void cli_summary_add(cli_summary *summary, const ingot_tensor_info *info);
/* Adds a tensor that stands for the values of `whole`, or for none if that is NULL. */
void cli_summary_add_part(cli_summary *summary, const ingot_tensor_info *info, const ingot_tensor_info *whole);
/* A line of totals, then one for each type, largest first. */
void cli_summary_print(cli_summary *summary);
/* Name, type, shape and size, with no end of line. */
void cli_summary_print_row(const cli_summary *summary, const ingot_tensor_info *info);

/* Its type and then the value, with long strings and arrays shortened. */
void cli_print_typed_value(const ingot_value *value);

#endif
