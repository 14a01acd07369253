/* The passes that make a plan from a request. plan.c lists them in their order. They read only what their choices
 * depend on. They run in the default floating-point mode. */
#ifndef INGOT_CONVERT_PLAN_PASSES_H
#define INGOT_CONVERT_PLAN_PASSES_H

#include "convert/plan/plan.h"
#include "convert/plan/request.h"

typedef ingot_status ingot_pass(const ingot_request *request, ingot_plan *plan, ingot_error *err);

/* files.c: the container, and the name of the weights' file. */
ingot_pass ingot_plan_choose_container;

/* ---- These settle what is read, once for all outputs. Each may put a model of views or computed tensors in place of
 * the output's origin. */

/* importance.c */
ingot_pass ingot_plan_load_importance;
/* stored.c: a GGUF with the scales and shapes that it keeps beside its tensors applied, unless it stays such a GGUF. */
ingot_pass ingot_plan_resolve_gguf;
/* adapters.c: the model with its adapters merged in. From then on that is the plan's model. */
ingot_pass ingot_plan_merge_adapters;
/* stored.c: for a folder, gpt-oss's decoded experts as transformers holds floats. */
ingot_pass ingot_plan_turn_experts;
/* adapters.c: if the model is an adapter, that in llama.cpp's form. */
ingot_pass ingot_plan_convert_adapter;
/* translate.c: llama.cpp's names or transformers', if they are to change. */
ingot_pass ingot_plan_translate;
/* calibration.c: refuses that of another model. For it, or for a scheme, importance gets the origin's names. */
ingot_pass ingot_plan_match_calibration;
/* estimate.c: makes a sketch if one is asked for or a budget needs it. Without a file, importance is then its. */
ingot_pass ingot_plan_sketch;
/* like_policy.c */
ingot_pass ingot_plan_open_like;
/* calibrate.c: the sketch's importance matrix as the origin. */
ingot_pass ingot_plan_take_estimate;

/* Makes `derived` the output's origin, and takes it over along with its notes. NULL changes nothing. */
void ingot_plan_derive(ingot_plan *plan, ingot_model *derived);

/* ---- These settle what one output writes. */

/* translate.c: the vision projector as its origin, if that is what it is for. */
ingot_pass ingot_plan_take_projector;
/* names.c: lists the output's tensors, under their new names and in their old types. */
ingot_pass ingot_plan_list_tensors;
/* adapters.c: a merged tensor's old type is the one that it had in the base. */
ingot_pass ingot_plan_restore_merged_types;
/* metadata.c: copies the keys that are about the model, and not about the files that it came in. */
ingot_pass ingot_plan_copy_metadata;
/* types.c: gives each tensor its type, size and effort. */
ingot_pass ingot_plan_choose_types;
/* metadata.c: updates the keys that describe those. */
ingot_pass ingot_plan_describe_types;
/* importance.c: gives importance to the tensors that will be encoded. */
ingot_pass ingot_plan_attach_importance;
/* The same for one, if it has any. */
ingot_status ingot_plan_give_importance(const ingot_request *request, const ingot_plan *plan,
                                        ingot_output_tensor *tensor, ingot_error *err);
/* scheme.c: if a scheme is asked for, puts its components in place of each linear module's weight. */
ingot_pass ingot_plan_apply_scheme;
/* calibration.c: gives error feedback to the tensors of block formats that have importance, and notes who has it. */
ingot_pass ingot_plan_attach_feedback;
/* The same for one that is rounded in steps of this many columns, if it has factors. */
ingot_status ingot_plan_give_feedback(const ingot_plan *plan, ingot_output_tensor *tensor, size_t step,
                                      ingot_error *err);
/* stored.c: refuses an output that would lose what gives the input's tensors their meaning. */
ingot_pass ingot_plan_check_stored;
/* parts.c: cuts the list of tensors into parts. */
ingot_pass ingot_plan_cut_parts;
/* How many of the input's parts --keep-split keeps apart: 1 without it. */
size_t ingot_kept_part_count(const ingot_request *request, const ingot_plan *plan);
/* files.c: places the tensors in files. */
ingot_pass ingot_plan_lay_out;
/* translate.c: adds the configuration of a folder that got transformers' names back. */
ingot_pass ingot_plan_add_config;
/* side_files.c: adds the configuration and tokenizer of a folder that is written from a folder. */
ingot_pass ingot_plan_add_side_files;
/* pipeline.c: refuses what cannot be asked of all a pipeline's components. */
ingot_status ingot_plan_check_pipeline(const ingot_request *request, const ingot_model *pipeline, ingot_error *err);
/* files.c: lists the files that this plan writes. */
ingot_pass ingot_plan_choose_files;

/* files.c: refuses an output that does not go with those from `first` up to it. */
ingot_status ingot_plan_check_apart(const ingot_request *request, const ingot_plan *first, const ingot_plan *plan,
                                    ingot_error *err);

#endif
