/* What an output changes in the tensors of the graph that it keeps, and whether the graph can bear that. */
#ifndef INGOT_FORMAT_ONNX_CHANGES_H
#define INGOT_FORMAT_ONNX_CHANGES_H

#include "format/onnx/message.h"
#include "format/onnx/restore.h"
#include "format/onnx/uses.h"

/* Start from zero. */
typedef struct {
    ingot_output_tensor **kept;  /* For each site: its tensor, or NULL if it is dropped or not listed. */
    ingot_output_tensor **added; /* Those that have no site. */
    size_t added_count;
    bool renames;
    ingot_onnx_restoration *restorations; /* For each site. */
    ingot_onnx_uses uses;
    ingot_arena step_names;

    /* The names that tensors have in the graph, before and after. */
    struct ingot_onnx_value *values;
    size_t value_count;
    ingot_name_index index;
} ingot_onnx_changes;

/* Fails if the graph would no longer run. Freeing is needed whatever the result. */
ingot_status ingot_onnx_changes_find(ingot_output *output, const ingot_onnx_graph *graph, ingot_onnx_changes *out,
                                     ingot_error *err);
void ingot_onnx_changes_free(ingot_onnx_changes *changes);

/* NULL if the name stays. `is_definition` is for the place that gives a tensor its name, and not one that uses it. */
const char *ingot_onnx_new_name(const ingot_onnx_changes *changes, const ingot_bytes *name, bool is_definition);
/* Whether nodes now make the value of this name from a tensor of another type. */
bool ingot_onnx_is_restored(const ingot_onnx_changes *changes, const ingot_bytes *name);

#endif
