/* Formats that have no codec yet. */
#include "codec/codec.h"

const ingot_codec INGOT_CODEC(q2_k) = {0};
const ingot_codec INGOT_CODEC(q3_k) = {0};
const ingot_codec INGOT_CODEC(q5_k) = {0};
const ingot_codec INGOT_CODEC(iq4_nl) = {0};
const ingot_codec INGOT_CODEC(iq4_xs) = {0};
