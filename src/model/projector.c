#include "model/projector.h"

#include <string.h>

bool ingot_has_projector(const ingot_model *model) {
    for (size_t i = 0; i < model->count; i++) {
        const char *name = model->entries[i].info.name;
        if (strstr(name, "visual.") || strstr(name, "vision_tower.") || strstr(name, "vision_model.")) return true;
    }
    return false;
}

ingot_status ingot_translate_projector(const ingot_model *model, const ingot_translation *how, ingot_model **out,
                                       ingot_error *err) {
    (void)how;
    *out = NULL;
    if (!ingot_has_projector(model)) return INGOT_OK;
    return ingot_in_file(model->path, ingot_fail(err, INGOT_ERR_UNSUPPORTED, "its vision tower is not supported"), err);
}
