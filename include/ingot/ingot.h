/* All of ingot. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <ingot/api.h>
#include <ingot/codec.h>
#include <ingot/dtype.h>
#include <ingot/error.h>

#endif
