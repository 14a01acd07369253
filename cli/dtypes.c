/* ingot dtypes */
#include <stdio.h>

#include "command.h"

enum { JSON, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print the table as JSON, with each predicate"}};

static void print_json_row(ingot_dtype dtype) {
    static const struct {
        const char *name;
        bool (*holds)(ingot_dtype);
    } predicates[] = {
        {"is_universal", ingot_dtype_is_universal},         {"is_float", ingot_dtype_is_float},
        {"is_signed_int", ingot_dtype_is_signed_int},       {"is_packed", ingot_dtype_is_packed},
        {"is_packed_signed", ingot_dtype_is_packed_signed}, {"is_quantized", ingot_dtype_is_quantized},
    };
    printf("%s  {\"name\": \"%s\", \"block_bytes\": %zu, \"block_elements\": %zu, \"bit_width\": %u",
           dtype > 0 ? ",\n" : "[\n", ingot_dtype_name(dtype), ingot_dtype_block_bytes(dtype),
           ingot_dtype_block_elements(dtype), ingot_dtype_bit_width(dtype));
    for (size_t i = 0; i < sizeof predicates / sizeof *predicates; i++)
        printf(", \"%s\": %s", predicates[i].name, predicates[i].holds(dtype) ? "true" : "false");
    putchar('}');
}

static const char *kind_of(ingot_dtype dtype) {
    if (ingot_dtype_is_quantized(dtype)) return "quantized block";
    if (ingot_dtype_is_float(dtype)) return "float";
    if (dtype == INGOT_DTYPE_C64 || dtype == INGOT_DTYPE_C128) return "complex";
    if (dtype == INGOT_DTYPE_BOOL || dtype == INGOT_DTYPE_BITSET) return "boolean";
    return ingot_dtype_is_packed(dtype) ? "packed integer" : "integer";
}

static void print_row(ingot_dtype dtype) {
    const size_t bytes = ingot_dtype_block_bytes(dtype), values = ingot_dtype_block_elements(dtype);
    printf("%-13s %-16s %10g %12zu %12zu\n", ingot_dtype_name(dtype), kind_of(dtype),
           8 * (double)bytes / (double)values, values, bytes);
}

static int run(const cli_arguments *arguments) {
    const bool json = cli_flag(arguments, JSON);
    if (!json) printf("%-13s %-16s %10s %12s %12s\n", "Name", "Kind", "Bits/value", "Block values", "Block bytes");
    for (size_t i = 0; i < ingot_dtype_count(); i++) (json ? print_json_row : print_row)((ingot_dtype)i);
    if (json) puts("\n]");
    return EXIT_OK;
}

const cli_command cli_dtypes_command = {
    .name = "dtypes",
    .operands = "",
    .summary = "List the element types",
    .details = "Type names are taken in any letter case, and in their NumPy and PyTorch spellings.\n",
    .examples = "ingot dtypes --json\n",
    .options = options,
    .run = run,
};
