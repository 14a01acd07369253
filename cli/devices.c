/* ingot devices */
#include <inttypes.h>

#include "command.h"
#include "json.h"
#include "print.h"

enum { JSON, OPTION_COUNT };
enum { NAME_WIDTH = 11 };

static const cli_option options[OPTION_COUNT + 1] = {[JSON] = {"--json", NULL, "print the list as JSON"}};

static cli_short_text name_of(ingot_device device) {
    cli_short_text name = {"cpu"};
    if (device.backend != INGOT_BACKEND_CPU)
        snprintf(name.text, sizeof name.text, "%s:%" PRIu32, ingot_backend_name(device.backend), device.index);
    return name;
}

static void print_json_row(ingot_device device, size_t row) {
    fputs(row > 0 ? ",\n" : "[\n", stdout);
    printf("  {\"name\": \"%s\", \"backend\": \"%s\", \"description\": ", name_of(device).text,
           ingot_backend_name(device.backend));
    cli_json_string(ingot_device_description(device));
    putchar('}');
}

static void print_row(ingot_device device) {
    printf("%-*s", NAME_WIDTH, name_of(device).text);
    cli_print_string(stdout, ingot_device_description(device));
    putchar('\n');
}

static int run(const cli_arguments *arguments) {
    const bool json = cli_flag(arguments, JSON);
    if (!json) printf("%-*s%s\n", NAME_WIDTH, "Name", "Description");
    size_t rows = 0;
    for (ingot_backend backend = INGOT_BACKEND_CPU; ingot_backend_name(backend); backend++) {
        for (ingot_device device = {backend, 0}; device.index < ingot_backend_device_count(backend); device.index++) {
            if (json) {
                print_json_row(device, rows++);
            } else {
                print_row(device);
            }
        }
        const char *failure = ingot_backend_failure(backend);
        if (failure) cli_complain("warning: %s", failure);
    }
    if (json) puts("\n]");
    return EXIT_OK;
}

const cli_command cli_devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List the devices that can hold tensors",
    .details = "A GPU is listed if this build has its backend and this machine has its driver. A driver that\n"
               "is there but fails is named in a warning.\n",
    .examples = "ingot devices --json\n",
    .options = options,
    .run = run,
};
