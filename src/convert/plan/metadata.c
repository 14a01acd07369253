/* Which metadata carries over. */
#include <string.h>

#include "convert/plan/plan.h"
#include "format/gguf/gguf.h"

static bool describes_the_files(const char *key, const ingot_container *to) {
    return strcmp(key, INGOT_GGUF_ALIGNMENT_KEY) == 0 ? to != &ingot_gguf : ingot_gguf_describes_files(key);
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
