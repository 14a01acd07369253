/* A plan: what a conversion will write. passes.h says how it is made. */
#ifndef INGOT_CONVERT_PLAN_PLAN_H
#define INGOT_CONVERT_PLAN_PLAN_H

#include <ingot/convert.h>

#include "format/container.h"
#include "model/recipe/importance.h"
#include "tensor/expectation.h"

typedef struct ingot_estimate ingot_estimate;

enum { INGOT_MOST_DERIVED_MODELS = 6 };

/* One output. */
struct ingot_plan {
    const ingot_container *container;
    ingot_output output;
    char *folder;    /* Set if the output is a Hugging Face folder. */
    size_t *written; /* Which of the output's files this plan writes. */
    size_t written_count;
    ingot_plan *next; /* NULL, or another output, which is written from the same read and published with this one. */

    /* How to run, which is the same in every output. */
    ingot_overflow overflow;
    bool force, is_quantize;
    ingot_run_options run;

    /* What the passes leave for those after them. */
    const ingot_model *model; /* The caller's, with its adapters. The output's origin is this, or comes from it. */
    const ingot_model *untranslated; /* The last of those that has the input's names. */
    ingot_model *derived[INGOT_MOST_DERIVED_MODELS];
    size_t derived_count;
    bool is_for_llama;            /* It was given llama.cpp's names, so every type must be one that llama.cpp runs. */
    bool is_for_transformers;     /* It was given transformers' names back. */
    ingot_importance *importance; /* NULL if there is none. All outputs share it, and the first owns it. */
    ingot_estimate *estimate;     /* Likewise. */
    ingot_model *like;            /* NULL, or the model whose types it takes. */
    uint64_t adapter_hash;        /* 0 unless adapters are merged, and the output is in parts. */
    ingot_expectation surveyed;   /* Scales that planning reads, and then the run. */
    char *quantization;           /* NULL, or the quantization_config of the scheme that is written, as JSON. */
};

/* Passes `status` through. If a failure of `quantize` advises an option that only `convert` has, it then says so. */
ingot_status ingot_plan_qualify_remedy(const ingot_plan *plan, ingot_status status, ingot_error *err);

#endif
