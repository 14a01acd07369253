/* Which metadata carries over. */
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "convert/plan.h"
#include "format/gguf/gguf.h"

static bool describes_the_files(const char *key, const ingot_container *to) {
    static const char *const keys[] = {INGOT_GGUF_PART_NUMBER_KEY, INGOT_GGUF_PART_COUNT_KEY,
                                       INGOT_GGUF_TOTAL_TENSORS_KEY, INGOT_PLAN_KEY};
    for (size_t i = 0; i < INGOT_COUNT_OF(keys); i++) {
        if (strcmp(key, keys[i]) == 0) return true;
    }
    return ingot_starts_with(key, INGOT_GGUF_SHAPE_KEY_PREFIX) ||
           (to != &ingot_gguf && strcmp(key, INGOT_GGUF_ALIGNMENT_KEY) == 0);
}

ingot_status ingot_plan_copy_metadata(ingot_plan *plan, ingot_error *err) {
    const ingot_metadata *source = &plan->output.source->metadata;
    for (size_t i = 0; i < source->count; i++) {
        const ingot_metadata_entry *entry = &source->entries[i];
        if (describes_the_files(entry->key, plan->container)) continue;
        INGOT_TRY(ingot_metadata_borrow(&plan->output.metadata, entry->key, strlen(entry->key), entry->type,
                                        entry->encoded, entry->size, err));
    }
    return INGOT_OK;
}
