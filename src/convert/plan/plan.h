/* A plan, and the steps that make it, in their order. Each step has a file. */
#ifndef INGOT_CONVERT_PLAN_PLAN_H
#define INGOT_CONVERT_PLAN_PLAN_H

#include <ingot/convert.h>

#include "format/container.h"
#include "model/recipe/importance.h"
#include "model/recipe/presets.h"

/* What an output tensor is made from. */
typedef struct {
    ingot_tensor *tensor; /* Retained. */
    /* NULL, or one value per column for each of `importance_runs` equal runs of rows, such as experts. Borrowed. */
    const float *importance;
    size_t importance_runs;
} ingot_feed;

struct ingot_plan {
    const ingot_model *model; /* The caller's. */
    ingot_model *translated;  /* NULL, or that model under other names. Then it is the output's source. */
    bool is_for_llama;        /* Those are llama.cpp's, so every type must be one that it can run. */
    const ingot_container *container;
    ingot_output output;
    ingot_feed *feeds; /* One for each of the output's tensors. */
    char *folder;      /* Set if the output is a Hugging Face folder. */
    size_t *written;   /* Which of the output's files this plan writes. */
    size_t written_count;

    const ingot_preset *preset; /* NULL if types are not mixed. */
    ingot_importance importance;
    size_t pruned_layers; /* If there are any, the layers after them have new numbers. */

    bool has_type;      /* A --type was given. */
    char *quantization; /* NULL, or the quantization_config of the scheme that is written, as JSON. */

    ingot_encode_options encoding;
    bool force;
    size_t threads;
    ingot_progress_fn progress;
    void *progress_context;
};

/* An empty plan, with the options that say how to run it. */
ingot_status ingot_plan_start(const ingot_model *model, const ingot_convert_options *options, ingot_plan **out,
                              ingot_error *err);
/* Passes `status` through. The plan goes to `*out` if making it went well, and is freed if not. */
ingot_status ingot_plan_hand_over(ingot_plan *plan, ingot_status status, ingot_plan **out);

/* names.c: makes room for all of the source's tensors, and lists one under a name. */
ingot_status ingot_plan_reserve_tensors(ingot_plan *plan, ingot_error *err);
ingot_status ingot_plan_add_tensor(ingot_plan *plan, const ingot_entry *entry, const char *name, ingot_error *err);

/* source.c: translates the model's names, if they are to change. */
ingot_status ingot_plan_choose_source(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* names.c: lists the output's tensors, under their new names and in their old types. */
ingot_status ingot_plan_choose_names(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* metadata.c: copies the keys that are about the model, and not about the files that it came in. */
ingot_status ingot_plan_copy_metadata(ingot_plan *plan, ingot_error *err);
/* convert_types.c: gives each tensor its type and size, and updates the keys that describe those. */
ingot_status ingot_plan_choose_types(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* types.c: the type of most of the output's values. */
ingot_dtype ingot_plan_main_type(const ingot_plan *plan);
/* importance.c: gives the feeds their importance. With `is_required`, a preset's need of it is an error if unmet. */
ingot_status ingot_plan_apply_importance(ingot_plan *plan, bool is_required, ingot_error *err);
/* parts.c: cuts the list of tensors into parts. */
ingot_status ingot_plan_cut_parts(ingot_plan *plan, const ingot_convert_options *options, ingot_error *err);
/* source.c: adds the config.json of a folder that got transformers' names back. */
ingot_status ingot_plan_add_config(ingot_plan *plan, ingot_error *err);
/* side_files.c: adds the configuration and tokenizer of a folder that is written from a folder. */
ingot_status ingot_plan_add_side_files(ingot_plan *plan, ingot_error *err);
/* plan.c: places everything in files. `only_part` counts from 1, and is 0 to write them all. */
ingot_status ingot_plan_lay_out(ingot_plan *plan, const char *path, size_t only_part, ingot_error *err);

#endif
