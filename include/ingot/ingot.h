/* All of ingot. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <ingot/api.h>
#include <ingot/buffer.h>
#include <ingot/bundle.h>
#include <ingot/codec.h>
#include <ingot/device.h>
#include <ingot/dtype.h>
#include <ingot/encoding.h>
#include <ingot/error.h>
#include <ingot/shape.h>
#include <ingot/storage.h>
#include <ingot/tensor.h>

#endif
