/* Starting `ingot-llama`: that of INGOT_COMPANION, or else the one beside this program, or else the one on the PATH. */
#include "companion.h"

#include <stdlib.h>
#include <string.h>

#include "print.h"
#include "system.h"

#define PROGRAM "ingot-llama"

/* The command line again, which the caller frees. */
static const char **words_of(const cli_arguments *arguments) {
    size_t count = 0;
    while (arguments->given[count].value) count++;
    const char **words = cli_allocate(2 * count + arguments->operand_count + 4, sizeof *words), **word = words;
    *word++ = PROGRAM;
    *word++ = arguments->command->name;
    for (const cli_given *given = arguments->given; given->value; given++) {
        const cli_option *option = &arguments->command->options[given->option];
        *word++ = option->name;
        if (option->value) *word++ = given->value;
    }
    *word++ = "--";
    memcpy(word, arguments->operands, arguments->operand_count * sizeof *word);
    return words;
}

static int become_companion(const cli_arguments *arguments) {
    char **words = (char **)words_of(arguments);
    const char *chosen = getenv("INGOT_COMPANION"), *program = chosen && *chosen ? chosen : PROGRAM;
    const int cause = cli_become(program, words);
    cli_complain("cannot start %s, which runs models: %s. To get it, install llama.cpp (as with `conda install -c "
                 "conda-forge llama.cpp`), then run `make install CMAKE_OPTIONS=-DINGOT_LLAMA_CPP=PREFIX` in ingot's "
                 "source, with llama.cpp's prefix",
                 program, strerror(cause));
    free(words);
    return EXIT_FAILED;
}

int cli_calibrate_on_text(const cli_arguments *arguments, const cli_calibration *request) {
    (void)request;
    return become_companion(arguments);
}

int cli_evaluate(const cli_arguments *arguments, const cli_evaluation *request) {
    (void)request;
    return become_companion(arguments);
}
