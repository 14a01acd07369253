/* llama-quantize's presets. */
#ifndef INGOT_MODEL_RECIPE_PRESETS_H
#define INGOT_MODEL_RECIPE_PRESETS_H

#include <ingot/codec.h>

/* Columns: name; its general.file_type; the type of the weights that no rule singles out. */
/* clang-format off */
#define INGOT_PRESET_TABLE(ROW) \
    ROW(F32,        0, F32) \
    ROW(F16,        1, F16) \
    ROW(Q4_0,       2, Q4_0) \
    ROW(Q4_1,       3, Q4_1) \
    ROW(Q8_0,       7, Q8_0) \
    ROW(Q5_0,       8, Q5_0) \
    ROW(Q5_1,       9, Q5_1) \
    ROW(Q2_K,      10, Q2_K) \
    ROW(Q3_K_S,    11, Q3_K) \
    ROW(Q3_K_M,    12, Q3_K) \
    ROW(Q3_K_L,    13, Q3_K) \
    ROW(Q4_K_S,    14, Q4_K) \
    ROW(Q4_K_M,    15, Q4_K) \
    ROW(Q5_K_S,    16, Q5_K) \
    ROW(Q5_K_M,    17, Q5_K) \
    ROW(Q6_K,      18, Q6_K) \
    ROW(IQ2_XXS,   19, IQ2_XXS) \
    ROW(IQ2_XS,    20, IQ2_XS) \
    ROW(Q2_K_S,    21, Q2_K) \
    ROW(IQ3_XS,    22, IQ3_S) \
    ROW(IQ3_XXS,   23, IQ3_XXS) \
    ROW(IQ1_S,     24, IQ1_S) \
    ROW(IQ4_NL,    25, IQ4_NL) \
    ROW(IQ3_S,     26, IQ3_S) \
    ROW(IQ3_M,     27, IQ3_S) \
    ROW(IQ2_S,     28, IQ2_XS) \
    ROW(IQ2_M,     29, IQ2_S) \
    ROW(IQ4_XS,    30, IQ4_XS) \
    ROW(IQ1_M,     31, IQ1_M) \
    ROW(BF16,      32, BF16) \
    ROW(TQ1_0,     36, TQ1_0) \
    ROW(TQ2_0,     37, TQ2_0) \
    ROW(MXFP4_MOE, 38, MXFP4) \
    ROW(Q1_0,      40, Q1_0) \
    ROW(Q2_0,      41, Q2_0)
/* clang-format on */

#define INGOT_PRESET_NUMBER(name, file_type, base) INGOT_PRESET_##name = (file_type),
typedef enum { INGOT_PRESET_TABLE(INGOT_PRESET_NUMBER) } ingot_file_type;

typedef struct {
    const char *name;
    ingot_file_type file_type;
    ingot_dtype base;
} ingot_preset;

/* By its name or alias, in any letter case. NULL if there is none. */
const ingot_preset *ingot_preset_named(const char *name);

/* By name, alias or number. "COPY", which converts nothing, gives NULL. */
ingot_status ingot_preset_parse(const char *text, const ingot_preset **out, ingot_error *err);

/* Whether the preset refuses to give a tensor `dtype` without knowing the importance of its columns. */
bool ingot_preset_needs_importance(const ingot_preset *preset, const char *tensor, ingot_dtype dtype);

/* The effort for the tensors to which the preset gives `dtype`, when the user asks for `asked`. `preset` may be NULL.
 */
ingot_effort ingot_preset_effort(const ingot_preset *preset, ingot_dtype dtype, ingot_effort asked);

#endif
