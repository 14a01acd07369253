/* What a calibration file has beyond an importance matrix. docs/calibration-file.md gives the format. */
#ifndef INGOT_MODEL_RECIPE_CALIBRATION_H
#define INGOT_MODEL_RECIPE_CALIBRATION_H

#include "model/recipe/importance.h"

enum {
    INGOT_MOST_CALIBRATED_COLUMNS = 1 << 17,
    INGOT_MOST_CALIBRATED_RANK = 1 << 12,
};

/* Fills in the factors of a matrix that was loaded from a file, and notes those that say nothing. It checks every
 * value, and holds none. Errors name the file. */
ingot_status ingot_calibration_load(ingot_importance *importance, ingot_notes *notes, ingot_error *err);

/* Refuses a calibration of another model than this one, which has llama.cpp's names. Reads a few of its values. */
ingot_status ingot_calibration_check_model(const ingot_importance *importance, const ingot_model *model,
                                           ingot_error *err);

#endif
