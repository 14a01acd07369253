/* ingot calibrate */
#include "companion.h"
#include "run.h"

enum { FORCE, THREADS, TEXT, RANK = TEXT + CLI_TEXT_OPTION_COUNT, MEMORY, NO_PROBES, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [FORCE] = {"--force", NULL, "replace OUT if it exists"},
    [THREADS] = CLI_THREADS_OPTION,
    [TEXT] = CLI_TEXT_OPTIONS,
    [RANK] = {"--rank", "N", "the most correlations to keep for each input; 128 by default"},
    [MEMORY] = {"--memory", "SIZE", "the most that the statistics may take; 1.5GiB by default"},
    [NO_PROBES] = {"--no-probes", NULL, "measure no sensitivities, which only --size and --bits use"},
};

static int calibrate_on_text(const cli_arguments *arguments, size_t threads) {
    cli_calibration request = {.running.threads = threads,
                               .model = arguments->operands[0],
                               .output = arguments->operands[1],
                               .rank = 128,
                               .memory = 1536 << 20,
                               .probes = !cli_flag(arguments, NO_PROBES),
                               .force = cli_flag(arguments, FORCE)};
    if (!cli_read_text_options(arguments, TEXT, &request.running) || !cli_count(arguments, RANK, &request.rank) ||
        !cli_size(arguments, MEMORY, &request.memory))
        return EXIT_USAGE;
    return cli_calibrate_on_text(arguments, &request);
}

static int run(const cli_arguments *arguments) {
    size_t threads = 0;
    if (!cli_count(arguments, THREADS, &threads)) return EXIT_USAGE;
    if (cli_value(arguments, TEXT)) return calibrate_on_text(arguments, threads);
    for (size_t option = TEXT; option < OPTION_COUNT; option++) {
        if (cli_flag(arguments, option))
            return cli_usage_error(arguments->command, "%s needs --text", options[option].name);
    }
    return cli_usage_error(arguments->command, "give the text to run, with --text FILE");
}

const cli_command cli_calibrate_command = {
    .name = "calibrate",
    .operands = "MODEL OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Find what matters in a model, for quantizing it",
    .details =
        "With --text, it runs the model and writes a GGUF file for `ingot convert --calibration`: what each weight\n"
        "was multiplied by, and how much rounding it costs. The file is an importance matrix too. This needs\n"
        "ingot-llama, which is built where llama.cpp is installed.\n",
    .examples = "ingot calibrate my-model/ calibration.gguf --text sample.txt\n",
    .options = options,
    .run = run,
};
