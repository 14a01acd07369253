/* Puts each input in the place of one file of a model, and converts that. It works in the current folder, which
 * seeds.py fills with cases: each has a `model`, and may have a `lora`, an `imatrix` or a `calibration`, and
 * `needs_pre`. An input's first byte picks the place, from the lines of places.txt. */
#include <string.h>

#include "fuzz.h"

enum { MOST_PLACES = 256, LONGEST_PATH = 256 };

static char places[MOST_PLACES][LONGEST_PATH];
static size_t place_count;

static void read_places(void) {
    FILE *list = fopen("places.txt", "r");
    while (list && place_count < MOST_PLACES && fscanf(list, "%255s", places[place_count]) == 1) place_count++;
    require(place_count > 0 && fclose(list) == 0, "cannot read places.txt");
}

/* NULL if the place's case lacks it. */
static const char *part_of_case(const char *place, const char *part, char path[LONGEST_PATH]) {
    snprintf(path, LONGEST_PATH, "%.*s/%s", (int)strcspn(place, "/"), place, part);
    return access(path, F_OK) == 0 ? path : NULL;
}

static void write_gguf(const ingot_model *model, const ingot_convert_options *options) {
    ingot_error err = {0};
    ingot_plan *plan;
    if (!went_well(ingot_plan_create(model, "out.gguf", options, &plan, &err), &err)) return;
    uint64_t size;
    ingot_plan_file(plan, 0, &size);
    if (size <= LARGEST_COPY && went_well(ingot_plan_run(plan, &err), &err)) {
        ingot_model *written;
        require(ingot_model_open("out.gguf", NULL, &written, &err) == INGOT_OK, err.message);
        ingot_model_close(written);
        unlink("out.gguf");
    }
    ingot_plan_free(plan);
}

/* Checking and the way back both parse the keys. */
static void read_llama_keys(const ingot_model *model) {
    ingot_error err = {0};
    ingot_report *report;
    if (went_well(
            ingot_model_check(model, &(ingot_run_options){sizeof(ingot_run_options), .threads = 1}, &report, &err),
            &err))
        ingot_report_free(report);
    const ingot_convert_options options = {sizeof options, .names = INGOT_NAMES_HF};
    ingot_plan *plan;
    if (went_well(ingot_plan_create(model, "out/", &options, &plan, &err), &err)) ingot_plan_free(plan);
}

static void convert_case(const char *place) {
    char paths[5][LONGEST_PATH];
    const char *const lora[] = {part_of_case(place, "lora", paths[0]), NULL};
    ingot_convert_options options = {sizeof options, .lora = lora[0] ? lora : NULL, .threads = 1};
    options.imatrix = part_of_case(place, "imatrix", paths[1]);
    options.calibration = part_of_case(place, "calibration", paths[4]);
    options.type = options.imatrix || options.calibration ? "Q4_0" : NULL;
    options.pre_tokenizer = part_of_case(place, "needs_pre", paths[3]) ? "gpt-2" : NULL;
    ingot_model *model;
    ingot_error err = {0};
    if (!went_well(ingot_model_open(part_of_case(place, "model", paths[2]), NULL, &model, &err), &err)) return;
    if (read_tensors(model)) write_gguf(model, &options);
    if (strcmp(ingot_model_format(model), "gguf") == 0) read_llama_keys(model);
    ingot_model_close(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (place_count == 0) read_places();
    if (size == 0) return 0;
    const char *place = places[data[0] % place_count];
    require(rename(place, "original") == 0, "cannot move the file aside");
    write_file(place, data + 1, size - 1);
    convert_case(place);
    require(rename("original", place) == 0, "cannot put the file back");
    return 0;
}
