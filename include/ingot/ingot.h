/* All of ingot. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <ingot/api.h>
#include <ingot/architectures.h>
#include <ingot/buffer.h>
#include <ingot/bundle.h>
#include <ingot/calibrate.h>
#include <ingot/check.h>
#include <ingot/codec.h>
#include <ingot/convert.h>
#include <ingot/device.h>
#include <ingot/diff.h>
#include <ingot/dlpack.h>
#include <ingot/dtype.h>
#include <ingot/edit.h>
#include <ingot/encoding.h>
#include <ingot/error.h>
#include <ingot/hash.h>
#include <ingot/hub.h>
#include <ingot/join.h>
#include <ingot/layout.h>
#include <ingot/metadata.h>
#include <ingot/model.h>
#include <ingot/notes.h>
#include <ingot/quantize.h>
#include <ingot/report.h>
#include <ingot/run.h>
#include <ingot/schema.h>
#include <ingot/schemes.h>
#include <ingot/shape.h>
#include <ingot/statistics.h>
#include <ingot/storage.h>
#include <ingot/tensor.h>
#include <ingot/tensor_encode.h>

#endif
