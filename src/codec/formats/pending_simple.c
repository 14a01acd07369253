/* Formats that have no codec yet. */
#include "codec/codec.h"

const ingot_codec INGOT_CODEC(q4_1) = {0};
const ingot_codec INGOT_CODEC(q5_1) = {0};
const ingot_codec INGOT_CODEC(q8_1) = {0};
const ingot_codec INGOT_CODEC(q8_k) = {0};
const ingot_codec INGOT_CODEC(tq1_0) = {0};
const ingot_codec INGOT_CODEC(tq2_0) = {0};
const ingot_codec INGOT_CODEC(mxfp4) = {0};
const ingot_codec INGOT_CODEC(nvfp4) = {0};
const ingot_codec INGOT_CODEC(q1_0) = {0};
const ingot_codec INGOT_CODEC(q2_0) = {0};
