/* npz: a ZIP archive with an npy file for each tensor. */
#ifndef INGOT_FORMAT_NPZ_H
#define INGOT_FORMAT_NPZ_H

#include "format/container.h"

extern const ingot_container ingot_npz;

ingot_status ingot_npz_read(const ingot_input *input, ingot_model *model, ingot_error *err);

ingot_status ingot_npz_lay_out(ingot_output *output, ingot_error *err);
ingot_status ingot_npz_finish(ingot_output *output, ingot_error *err);

#endif
