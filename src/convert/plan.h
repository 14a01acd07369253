/* A plan, and the steps that make it, in their order. Each step has a file. */
#ifndef INGOT_CONVERT_PLAN_H
#define INGOT_CONVERT_PLAN_H

#include <ingot/convert.h>

#include "format/container.h"

/* What an output tensor is made from. */
typedef struct {
    ingot_tensor *tensor; /* Retained. */
    /* NULL, or one value per column for each of `importance_runs` equal runs of rows, such as experts. Borrowed. */
    const float *importance;
    size_t importance_runs;
} ingot_feed;

struct ingot_plan {
    const ingot_model *model; /* The caller's. */
    const ingot_container *container;
    ingot_output output;
    ingot_feed *feeds; /* One for each of the output's tensors. */
    char *folder;      /* Set if the output is a Hugging Face folder. */
    size_t *written;   /* Which of the output's files this plan writes. */
    size_t written_count;

    ingot_encode_options encoding;
    bool force;
    size_t threads;
    ingot_progress_fn progress;
    void *progress_context;
};

/* names.c: lists the output's tensors, under their new names and in their old types. */
ingot_status ingot_plan_choose_names(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* metadata.c: copies the keys that are about the model, and not about the files that it came in. */
ingot_status ingot_plan_copy_metadata(ingot_plan *plan, ingot_error *err);
/* types.c: gives each tensor its type and size, and updates the keys that describe those. */
ingot_status ingot_plan_choose_types(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* parts.c: cuts the list of tensors into parts. */
ingot_status ingot_plan_cut_parts(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* side_files.c: adds the configuration and tokenizer of a folder that is written from a folder. */
ingot_status ingot_plan_add_side_files(ingot_plan *plan, ingot_error *err);

#endif
