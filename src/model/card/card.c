#include "model/card/card.h"

ingot_status ingot_card_to_llama(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    (void)folder, (void)model, (void)err;
    return INGOT_OK;
}
