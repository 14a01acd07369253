/* The content of a calibration file, as docs/calibration-file.md has it. */
#ifndef INGOT_COMPANION_CALIBRATION_FILE_H
#define INGOT_COMPANION_CALIBRATION_FILE_H

#include "gather.h"

/* Fills an empty model. It frees each weight's factors as it takes them, so memory does not grow. */
ingot_status calibration_fill(gatherer *g, const text *t, ingot_model *out);

#endif
