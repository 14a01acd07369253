/* The work that runs a model, and so needs llama.cpp. In `ingot`, companion.c hands the command line to `ingot-llama`.
 * That program is this folder again, with the folder companion/ in place of that file. */
#ifndef INGOT_CLI_COMPANION_H
#define INGOT_CLI_COMPANION_H

#include "command.h"

enum { CLI_LEAST_CONTEXT = 16 };

typedef struct {
    const char *text;
    size_t chunks, context, threads; /* 0 for the default. */
    int gpu_layers;                  /* Negative for the default. */
    bool parses_special;
} cli_text_options;

/* Both commands have these options, in this order. */
enum { CLI_TEXT, CLI_CHUNKS, CLI_CONTEXT, CLI_PARSE_SPECIAL, CLI_GPU_LAYERS, CLI_TEXT_OPTION_COUNT };
#define CLI_TEXT_OPTIONS                                                                             \
    {"--text", "FILE", "the text to run the model on, in UTF-8", NULL, "Running the model"},         \
        {"--chunks", "N", "use only this many chunks of the text"},                                  \
        {"--context", "N", "the tokens in a chunk; 512 by default"},                                 \
        {"--parse-special", NULL, "read the names of special tokens in the text as those tokens"}, { \
        "--gpu-layers", "N", "how many layers go on the GPU; by default all"                         \
    }

/* `first` is the index of --text. If one is malformed it says so and returns false. Leaves `threads` alone. */
bool cli_read_text_options(const cli_arguments *arguments, size_t first, cli_text_options *out);

typedef struct {
    cli_text_options running;
    const char *model, *output;
    size_t rank;
    uint64_t memory; /* The most bytes for the statistics. */
    bool probes, force;
} cli_calibration;

typedef struct {
    cli_text_options running;
    bool json, markdown;
    const char *html;
} cli_evaluation;

/* Both return the exit status. The models to evaluate are the operands. */
int cli_calibrate_on_text(const cli_arguments *arguments, const cli_calibration *request);
int cli_evaluate(const cli_arguments *arguments, const cli_evaluation *request);

#endif
