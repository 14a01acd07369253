/* Options whose values are numbers. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "words.h"

static bool malformed(const cli_arguments *arguments, size_t option, const char *wanted) {
    cli_usage_error(arguments->command, "%s needs %s, not '%s'", arguments->command->options[option].name, wanted,
                    cli_value(arguments, option));
    return false;
}

bool cli_count(const cli_arguments *arguments, size_t option, size_t *out) {
    const char *text = cli_value(arguments, option);
    if (!text) return true;
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && errno == 0 && *out > 0) ||
           malformed(arguments, option, "a whole number from 1");
}

/* K, M, G and T are powers of 1000, as in llama.cpp and transformers, unless an "i" follows. 0 if it is no unit. */
static double size_of_unit(const char *unit) {
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    double size = 1;
    if (prefix) {
        const bool is_binary = tolower((unsigned char)*++unit) == 'i';
        unit += is_binary;
        for (const char *step = prefixes; step <= prefix; step++) size *= is_binary ? 1024 : 1000;
    }
    return !*unit || cli_is_word(unit, "B") ? size : 0;
}

bool cli_size(const cli_arguments *arguments, size_t option, uint64_t *out) {
    const char *text = cli_value(arguments, option);
    if (!text) return true;
    char *unit;
    const double number = strtod(text, &unit), bytes = number * size_of_unit(unit + (*unit == ' '));
    if (!(bytes >= 1 && bytes < 0x1p63)) return malformed(arguments, option, "a size such as 500M, 4G or 2GiB");
    *out = (uint64_t)bytes;
    return true;
}
