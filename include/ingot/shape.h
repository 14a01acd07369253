/* Shapes list the slowest axis first. A shape of rank 0 is a scalar, and its pointer may be NULL. */
#ifndef INGOT_SHAPE_H
#define INGOT_SHAPE_H

#define INGOT_MAX_RANK 64

#endif
