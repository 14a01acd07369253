/* Flattening the sequences of a tokenizer.json. */
#include "model/tokenizer/parts.h"

static void add_steps(ingot_steps *steps, const ingot_json *step) {
    if (!ingot_step_is(step, "Sequence")) {
        if (steps->count < INGOT_MOST_STEPS) steps->items[steps->count++] = step;
        return;
    }
    /* Each kind of sequence has its own name for its one list. */
    INGOT_JSON_EACH_KEY (key, step) {
        INGOT_JSON_EACH_ITEM (item, key + 1) add_steps(steps, item);
    }
}

ingot_steps ingot_steps_of(const ingot_json *description, const char *key) {
    ingot_steps steps = {0};
    if (ingot_setting(description, key)) add_steps(&steps, ingot_setting(description, key));
    return steps;
}
