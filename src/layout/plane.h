/* The kernels of a strided copy: its two innermost loops, walked in tiles so that both sides use whole cache lines. */
#ifndef INGOT_LAYOUT_PLANE_H
#define INGOT_LAYOUT_PLANE_H

#include "layout/nest.h"

/* A cell is a stretch that is consecutive on both sides. Its size and the strides are in bytes, or for
 * ingot_plane_copy_bits() in bits. */
typedef struct {
    size_t cell;
    ingot_loop inner; /* The shortest step in the destination. */
    ingot_loop outer; /* Of the others, the shortest step in the source. */
    bool streaming;   /* Whether to write past the caches. */
} ingot_plane;

void ingot_plane_copy(const ingot_plane *plane, const uint8_t *src, uint8_t *dst);
void ingot_plane_copy_bits(const ingot_plane *plane, const uint8_t *src, int64_t from, uint8_t *dst, int64_t to);

/* Orders streamed stores before later ones. */
void ingot_plane_finish_streaming(void);

#endif
