/* The options of the commands that run a model. */
#include <limits.h>
#include <string.h>

#include "companion.h"

bool cli_read_text_options(const cli_arguments *arguments, size_t first, cli_text_options *out) {
    const char *layers = cli_value(arguments, first + CLI_GPU_LAYERS);
    size_t layer_count = 0;
    if (!cli_count(arguments, first + CLI_CHUNKS, &out->chunks) ||
        !cli_count(arguments, first + CLI_CONTEXT, &out->context) ||
        (layers && strcmp(layers, "0") != 0 && !cli_count(arguments, first + CLI_GPU_LAYERS, &layer_count)))
        return false;
    out->text = cli_value(arguments, first + CLI_TEXT);
    out->parses_special = cli_flag(arguments, first + CLI_PARSE_SPECIAL);
    out->gpu_layers = !layers ? -1 : layer_count < INT_MAX ? (int)layer_count : INT_MAX;
    if (out->context == 0 || out->context >= CLI_LEAST_CONTEXT) return true;
    cli_usage_error(arguments->command, "--context needs at least %d tokens", CLI_LEAST_CONTEXT);
    return false;
}
