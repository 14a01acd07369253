/* Formats that have no codec yet. */
#include "codec/codec.h"

const ingot_codec INGOT_CODEC(iq1_s) = {0};
const ingot_codec INGOT_CODEC(iq1_m) = {0};
const ingot_codec INGOT_CODEC(iq2_xxs) = {0};
const ingot_codec INGOT_CODEC(iq2_xs) = {0};
const ingot_codec INGOT_CODEC(iq2_s) = {0};
const ingot_codec INGOT_CODEC(iq3_xxs) = {0};
const ingot_codec INGOT_CODEC(iq3_s) = {0};
