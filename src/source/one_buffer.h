/* A source that has one file, whose bytes a caller gives. */
#ifndef INGOT_SOURCE_ONE_BUFFER_H
#define INGOT_SOURCE_ONE_BUFFER_H

#include "source/source.h"

/* Retains `buffer`, and serves it as the whole path `name`. */
ingot_status ingot_source_of_buffer(ingot_buffer *buffer, const char *name, ingot_source **out, ingot_error *err);

#endif
