/* Inside a layout. The members are named as in its JSON. */
#ifndef INGOT_SRC_LAYOUT_H
#define INGOT_SRC_LAYOUT_H

#include <ingot/layout.h>

#include "layout/wire.h"

typedef struct {
    enum { INGOT_PADDING_EXACT, INGOT_PADDING_ZERO_FILL } kind;
    ingot_numbers padded_dimensions;
} ingot_padding;

/* All zeros is exactly contiguous. */
struct ingot_layout {
    ingot_layout_kind kind;
    ingot_padding padding;
    union {
        ingot_numbers strides_in_elements, tile_strides_in_elements;
    };
    ingot_numbers tile_shape, axis_order;
    ingot_arena arena; /* Holds the lists, unless the layout is part of something larger. */
};

extern const ingot_wire_type ingot_wire_padding, ingot_wire_layout;

#endif
