/* The quantized checkpoint schemes that a conversion can write, by the names that its `scheme` option takes. */
#ifndef INGOT_SCHEMES_H
#define INGOT_SCHEMES_H

#include <ingot/api.h>

INGOT_BEGIN_DECLS

/* How many schemes can be written. */
INGOT_API size_t ingot_scheme_count(void);
/* The name of a scheme that can be written, such as "nvfp4", as static text. NULL for an index past the last. */
INGOT_API const char *ingot_scheme_name(size_t index);
/* One line on whose format a scheme is and what shares a scale, as static text. NULL for an index past the last. */
INGOT_API const char *ingot_scheme_description(size_t index);

INGOT_END_DECLS

#endif
