/* ingot architectures */
#include <stdio.h>

#include <ingot/architectures.h>

#include "command.h"

enum { JSON, OPTION_COUNT };

static const cli_option options[OPTION_COUNT + 1] = {[JSON] = {"--json", NULL, "print the table as JSON"}};

static int run(const cli_arguments *arguments) {
    const bool json = cli_flag(arguments, JSON);
    if (!json) printf("%-38s %-18s %-16s %s\n", "Class", "model_type", "In llama.cpp", "Projector");
    ingot_architecture row = {.struct_size = sizeof row};
    for (size_t i = 0; ingot_architecture_at(i, &row); i++) {
        if (json) {
            printf("%s  {\"name\": \"%s\", \"hf_class\": \"%s\", \"model_type\": \"%s\", \"has_projector\": %s}",
                   i > 0 ? ",\n" : "[\n", row.name, row.hf_class, row.model_type, row.has_projector ? "true" : "false");
        } else {
            printf(row.has_projector ? "%-38s %-18s %-16s yes\n" : "%-38s %-18s %s\n", row.hf_class, row.model_type,
                   row.name);
        }
    }
    if (json) puts("\n]");
    return EXIT_OK;
}

const cli_command cli_architectures_command = {
    .name = "architectures",
    .operands = "",
    .summary = "List the models that convert for llama.cpp",
    .details = "A folder converts if its config.json has one of these classes or, failing that, one of these\n"
               "model types. 'ingot convert --mmproj' writes the projector of those that have one.\n",
    .examples = "ingot architectures --json\n",
    .options = options,
    .run = run,
};
