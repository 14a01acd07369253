/* Writing the framing of an output file. */
#ifndef INGOT_CONVERT_RUN_H
#define INGOT_CONVERT_RUN_H

#include "format/output.h"

/* Copies each of the file's pieces to its place, in bounded memory. Errors name the file. */
ingot_status ingot_write_pieces(const ingot_output_file *file, int descriptor, ingot_error *err);

#endif
