/* ingot calibrate */
#include <ingot/calibrate.h>

#include "companion.h"
#include "conversion.h"
#include "print.h"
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

static int estimate(const cli_arguments *arguments, size_t threads) {
    cli_progress progress;
    const ingot_calibrate_options chosen = {sizeof chosen, cli_flag(arguments, FORCE), threads, cli_progress_report,
                                            &progress};
    ingot_model *model;
    ingot_plan *plan = NULL;
    ingot_error error;
    ingot_status status = ingot_model_open(arguments->operands[0], NULL, &model, &error);
    if (status == INGOT_OK) status = ingot_plan_create_calibrate(model, arguments->operands[1], &chosen, &plan, &error);
    const int exit_status = status == INGOT_OK ? cli_run_plan(plan, &progress, false, false) : cli_fail(&error);
    ingot_plan_free(plan);
    ingot_model_close(model);
    return exit_status;
}

static int run(const cli_arguments *arguments) {
    size_t threads = 0;
    if (!cli_count(arguments, THREADS, &threads)) return EXIT_USAGE;
    if (cli_value(arguments, TEXT)) return calibrate_on_text(arguments, threads);
    for (size_t option = TEXT; option < OPTION_COUNT; option++) {
        if (cli_flag(arguments, option))
            return cli_usage_error(arguments->command, "%s needs --text", options[option].name);
    }
    return estimate(arguments, threads);
}

const cli_command cli_calibrate_command = {
    .name = "calibrate",
    .operands = "MODEL OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Find what matters in a model, for quantizing it",
    .details = "With no text, it writes the importance matrix that 'ingot convert --auto-imatrix' estimates.\n"
               "With --text, it runs the model and writes a GGUF file for 'ingot convert --calibration': what\n"
               "each weight was multiplied by, and how much rounding it costs. The file is an importance matrix\n"
               "too. This needs ingot-llama, which is built where llama.cpp is installed.\n",
    .examples = "ingot calibrate my-model/ estimate.gguf\n"
                "ingot calibrate my-model/ calibration.gguf --text sample.txt\n",
    .options = options,
    .run = run,
};
