/* ingot evaluate */
#include "companion.h"
#include "run.h"

enum { JSON, MARKDOWN, HTML, TEXT, THREADS = TEXT + CLI_TEXT_OPTION_COUNT, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {
    [JSON] = {"--json", NULL, "print everything as JSON"},
    [MARKDOWN] = {"--markdown", NULL, "print the table as Markdown, for a model card"},
    [HTML] = {"--html", "FILE", "also write a page with a chart of size against divergence"},
    [TEXT] = CLI_TEXT_OPTIONS,
    [THREADS] = CLI_THREADS_OPTION,
};

static int run(const cli_arguments *arguments) {
    cli_evaluation request = {.json = cli_flag(arguments, JSON),
                              .markdown = cli_flag(arguments, MARKDOWN),
                              .html = cli_value(arguments, HTML)};
    if (!cli_read_text_options(arguments, TEXT, &request.running) ||
        !cli_count(arguments, THREADS, &request.running.threads))
        return EXIT_USAGE;
    if (!request.running.text) return cli_usage_error(arguments->command, "give the text to run, with --text FILE");
    if (request.json && request.markdown)
        return cli_usage_error(arguments->command, "give --json or --markdown, not both");
    return cli_evaluate(arguments, &request);
}

const cli_command cli_evaluate_command = {
    .name = "evaluate",
    .operands = "BASE OTHER...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Measure how far quantized models' predictions are from their base's",
    .details = "Runs each model on a text, and gives its size, its mean and 99th percentile KL divergence from BASE,\n"
               "how often it has the same top token, and its perplexity. Use another text than that of a calibration.\n"
               "\n"
               "It needs ingot-llama, which is built where llama.cpp is installed.\n",
    .examples = "ingot evaluate my-model/ model-*.gguf --text other.txt --markdown --html ladder.html\n",
    .options = options,
    .run = run,
};
