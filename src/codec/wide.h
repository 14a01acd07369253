/* Casts that F32 cannot carry: between integers, and from types with more than 24 significant bits. */
#ifndef INGOT_CODEC_WIDE_H
#define INGOT_CODEC_WIDE_H

#include <ingot/codec.h>

/* F64, and integers of 32 or 64 bits. */
bool ingot_is_wide(ingot_dtype dtype);

/* Whether ingot_cast_directly() takes this pair. */
bool ingot_casts_directly(ingot_dtype from, ingot_dtype to);

/* Returns `count`, or the index of the first value that is out of range. */
size_t ingot_cast_directly(ingot_dtype from, const uint8_t *src, ingot_dtype to, uint8_t *dst, size_t count,
                           ingot_overflow overflow);

/* Makes F32 stand-ins for wide values, which stay finite if the values are. With `to_odd` an inexact stand-in has
 * its last bit set, so that rounding it to a narrower float gives what rounding the value itself would. */
void ingot_narrow_wide(ingot_dtype from, const uint8_t *src, float *dst, size_t count, bool to_odd);

/* The value at `index`, rounded if need be. `from` is F64, or an integer of whole bytes. */
double ingot_wide_value(ingot_dtype from, const uint8_t *src, size_t index);

#endif
