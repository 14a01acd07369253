/* The parsers that take text from a caller or a server, not from a model's files. None here reaches a network. */
#include <string.h>

#include "fuzz.h"
#include "source/http/url.h"
/* Its parsers of the hub's answers are private. */
#include "source/hub/repository.c" /* NOLINT(bugprone-suspicious-include) */

static void use_layout(const ingot_layout *layout) {
    static const uint64_t shape[] = {3, 5, 2, 4};
    static uint8_t plain[3 * 5 * 2 * 4], laid_out[1 << 16];
    for (size_t rank = 0, count = 1; rank <= INGOT_COUNT_OF(shape); count *= shape[rank++ % INGOT_COUNT_OF(shape)]) {
        uint64_t size;
        if (ingot_layout_bytes(layout, INGOT_DTYPE_U8, shape, rank, &size, NULL) != INGOT_OK || size > sizeof laid_out)
            continue;
        require(ingot_layout_repack(INGOT_DTYPE_U8, shape, rank, NULL, plain, count, layout, laid_out, size, NULL) ==
                    INGOT_OK,
                "a valid layout cannot be filled");
    }
}

static void parse_layout(const char *text, size_t length) {
    ingot_error err = {0};
    ingot_layout *layout, *again;
    char *json;
    if (!went_well(ingot_layout_from_json(text, length, &layout, &err), &err)) return;
    require(ingot_layout_to_json(layout, &json, &err) == INGOT_OK, err.message);
    require(ingot_layout_from_json(json, strlen(json), &again, &err) == INGOT_OK, err.message);
    require(ingot_layout_equal(layout, again), "a layout changes on its way through JSON");
    use_layout(layout);
    ingot_free(json);
    ingot_layout_free(again);
    ingot_layout_free(layout);
}

/* Over components of zeros, or none where they would be large. */
static void use_schema(const ingot_schema *schema) {
    const size_t count = ingot_schema_component_count(schema);
    ingot_buffer **components = calloc(count + 1, sizeof *components);
    bool is_small = true;
    for (size_t i = 0; is_small && i < count; i++) {
        const uint64_t bytes = ingot_schema_component(schema, i)->bytes;
        is_small = bytes <= LARGEST_COPY / count &&
                   ingot_buffer_allocate((ingot_device){0}, bytes, &components[i], NULL) == INGOT_OK;
    }
    for (size_t i = 0; is_small && i < ingot_schema_tensor_count(schema); i++) {
        ingot_tensor *tensor;
        if (ingot_schema_open_tensor(schema, ingot_schema_tensor(schema, i)->id, components, &tensor, NULL) != INGOT_OK)
            continue;
        read_values(tensor);
        ingot_tensor_release(tensor);
    }
    for (size_t i = 0; i < count; i++) ingot_buffer_release(components[i]);
    free(components);
}

static void parse_schema(const char *text, size_t length) {
    ingot_error err = {0};
    ingot_schema *schema, *again;
    char *json;
    if (!went_well(ingot_schema_from_json(text, length, &schema, &err), &err)) return;
    require(ingot_schema_to_json(schema, &json, &err) == INGOT_OK, err.message);
    require(ingot_schema_from_json(json, strlen(json), &again, &err) == INGOT_OK, err.message);
    use_schema(schema);
    ingot_free(json);
    ingot_schema_free(again);
    ingot_schema_free(schema);
}

/* The text as each option that has a syntax, on the model that seeds.py wrote. */
static void parse_options(const char *text, size_t length) {
    (void)length;
    const char *const list[] = {text, NULL};
    ingot_error err = {0};
    const ingot_edit_options edit = {sizeof edit, .output = "edited.gguf", .threads = 1, .set = list};
    went_well(ingot_edit("model.gguf", NULL, 0, &edit, NULL, &err), &err);
    unlink(edit.output);
    const size_t size = sizeof(ingot_convert_options);
    const ingot_convert_options all[] = {
        {size, .type = text}, {size, .tensor_types = list}, {size, .include = list}, {size, .rename = list}};
    ingot_model *model;
    require(ingot_model_open("model.gguf", NULL, &model, &err) == INGOT_OK, err.message);
    for (size_t i = 0; i < INGOT_COUNT_OF(all); i++) {
        ingot_plan *plan;
        if (went_well(ingot_plan_create(model, "{type}.gguf", &all[i], &plan, &err), &err)) ingot_plan_free(plan);
    }
    ingot_model_close(model);
}

/* The text as an address, a URL, a Link header and a page of a listing. */
static void parse_hub(const char *text, size_t length) {
    ingot_repository repository = {0};
    if (ingot_starts_with(text, INGOT_HUB_SCHEME) &&
        ingot_hub_address_parse(text, &repository.address, NULL) == INGOT_OK)
        free(ingot_hub_inner_path(&repository.address, text));
    ingot_bytes url = {0};
    ingot_bytes_text(&url, "http://127.0.0.1/page");
    turn_page(text, &url, NULL);
    ingot_url_decode(&url, text, strlen(text));
    if (ingot_is_url(text)) {
        ingot_url_host(text);
        ingot_url_append_without_secrets(&url, text);
        ingot_hub_address_of_url(text, &url);
    }
    ingot_bytes_free(&url);
    ingot_json_document page;
    if (ingot_json_parse(text, length, &page, NULL) == INGOT_OK) add_files(&repository, page.root, NULL);
    ingot_json_free(&page);
    ingot_repository_close(&repository);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const char *name;
        void (*parse)(const char *text, size_t length);
    } parsers[] = {{"layout", parse_layout}, {"schema", parse_schema}, {"options", parse_options}, {"hub", parse_hub}};
    char *text = ingot_copy_text((const char *)data, size);
    for (size_t i = 0; i < INGOT_COUNT_OF(parsers); i++) {
        if (strcmp(parsers[i].name, PARSER) == 0) parsers[i].parse(text, size);
    }
    free(text);
    return 0;
}
