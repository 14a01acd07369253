#include "summary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "print.h"

const char *cli_type_name(const ingot_tensor_info *info) {
    return info->unknown_type ? "unknown" : info->scheme ? info->scheme : ingot_dtype_name(info->dtype);
}

static void count_in(cli_total *total, const ingot_tensor_info *info, const ingot_tensor_info *whole) {
    uint64_t values = whole ? 1 : 0;
    for (size_t k = 0; whole && k < whole->rank; k++) values *= whole->shape[k];
    total->tensors++;
    if (info->unknown_type) return; /* Its size is not known, so it would spoil the bits per weight. */
    total->values += values;
    total->bytes += info->bytes;
}

static void widen(size_t *width, const char *text) {
    enum { WIDEST_COLUMN = 64 };
    const size_t length = strnlen(text, WIDEST_COLUMN);
    if (length > *width) *width = length;
}

typedef struct {
    char text[sizeof "[]" + INGOT_MAX_RANK * sizeof "18446744073709551615, "];
} shape_text;

static shape_text text_of_shape(const ingot_tensor_info *info) {
    shape_text shape;
    char *end = shape.text + sprintf(shape.text, "[");
    for (size_t k = 0; k < info->rank; k++) end += sprintf(end, "%s%" PRIu64, k > 0 ? ", " : "", info->shape[k]);
    sprintf(end, "]");
    return shape;
}

void cli_summary_add(cli_summary *summary, const ingot_tensor_info *info) { cli_summary_add_part(summary, info, info); }

void cli_summary_add_part(cli_summary *summary, const ingot_tensor_info *info, const ingot_tensor_info *whole) {
    const char *type = cli_type_name(info);
    size_t i = 0;
    while (i < summary->type_count && strcmp(summary->types[i].name, type) != 0) i++;
    if (i == summary->type_count && i < CLI_MOST_TYPES) summary->types[summary->type_count++].name = type;
    if (i < CLI_MOST_TYPES) count_in(&summary->types[i], info, whole);
    count_in(&summary->all, info, whole);
    widen(&summary->name_width, info->name);
    widen(&summary->type_width, type);
    widen(&summary->shape_width, text_of_shape(info).text);
}

static int compare_by_size(const void *left, const void *right) {
    const cli_total *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : strcmp(a->name, b->name);
}

void cli_summary_print(cli_summary *summary) {
    const cli_total *all = &summary->all;
    printf("%" PRIu64 " tensor%s, %s parameters, %s", all->tensors, all->tensors == 1 ? "" : "s",
           cli_number_text(all->values).text, cli_bytes_text(all->bytes).text);
    if (all->values > 0) printf(", %.2f bits per weight", 8 * (double)all->bytes / (double)all->values);
    putchar('\n');
    qsort(summary->types, summary->type_count, sizeof *summary->types, compare_by_size);
    for (const cli_total *type = summary->types; type < summary->types + summary->type_count; type++) {
        fputs("  ", stdout);
        cli_print_padded(type->name, summary->type_width);
        printf(" %6" PRIu64 " tensor%s %9s parameters %11s\n", type->tensors, type->tensors == 1 ? " " : "s",
               cli_number_text(type->values).text, cli_bytes_text(type->bytes).text);
    }
}

void cli_summary_print_row(const cli_summary *summary, const ingot_tensor_info *info) {
    fputs("  ", stdout);
    cli_print_padded(info->name, summary->name_width);
    fputs("  ", stdout);
    cli_print_padded(cli_type_name(info), summary->type_width);
    printf("  %-*s  ", (int)summary->shape_width, text_of_shape(info).text);
    if (info->unknown_type) {
        cli_print_string(stdout, info->unknown_type);
    } else {
        printf("%10s", cli_bytes_text(info->bytes).text);
    }
}

static void print_short_string(const char *text, size_t length) {
    enum { LONGEST = 80 };
    size_t shown = length < LONGEST ? length : LONGEST;
    while (shown < length && shown > LONGEST - 4 && (text[shown] & 0xC0) == 0x80) shown--; /* Cut between characters. */
    putchar('"');
    cli_print_text(stdout, text, shown);
    putchar('"');
    if (shown < length) printf("... (%zu bytes)", length);
}

static void print_short_value(ingot_value value, size_t depth) {
    enum { MOST_ITEMS = 6, DEEPEST = 2 };
    if (value.type == INGOT_VALUE_STRING) {
        print_short_string(value.as.string.data, value.as.string.length);
    } else if (value.type == INGOT_VALUE_F32) {
        printf("%.7g", value.as.f);
    } else if (value.type != INGOT_VALUE_ARRAY) {
        cli_json_value(&value);
    } else {
        const uint64_t count = value.as.array.count;
        ingot_value item;
        putchar('[');
        for (size_t i = 0; depth < DEEPEST && i < MOST_ITEMS && ingot_value_next(&value, &item); i++) {
            print_short_value(item, depth + 1);
            if (value.as.array.count > 0) fputs(", ", stdout);
        }
        if (value.as.array.count > 0) printf("... %" PRIu64 " items", count);
        putchar(']');
    }
}

void cli_print_typed_value(const ingot_value *value) {
    const bool is_array = value->type == INGOT_VALUE_ARRAY;
    char type[16];
    snprintf(type, sizeof type, "%s%s", ingot_value_type_name(is_array ? value->as.array.type : value->type),
             is_array ? "[]" : "");
    printf("%-6s ", type);
    print_short_value(*value, 0);
}
