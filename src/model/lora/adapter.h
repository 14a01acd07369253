/* An adapter, as a list of changes to the tensors of a base. A reader for each kind of file makes the list. */
#ifndef INGOT_MODEL_LORA_ADAPTER_H
#define INGOT_MODEL_LORA_ADAPTER_H

#include "model/lora/base.h"
#include "tensor/tensor.h"

/* Real ranks are at most a few hundred. */
enum { INGOT_LORA_HIGHEST_RANK = 1 << 14 };

typedef enum {
    INGOT_LORA_REPLACEMENT, /* The target becomes `values`. */
    INGOT_LORA_ROWS,        /* Its `rows` become those of `values`. */
    INGOT_LORA_SUM,         /* It gains scale * left * right, and then, with `magnitudes`, gets those lengths. */
} ingot_lora_effect;

/* The tensors are borrowed from the adapter. */
typedef struct {
    ingot_lora_effect effect;
    const char *name; /* Of the adapter's tensor that asks for it. */
    size_t target;    /* Among the base's entries. */

    ingot_tensor *values;
    bool unties; /* The target stops sharing its values with another. */
    const ingot_json *rows;

    /* [..., N, r] and [..., r, K]. Two matrices see a target of another rank as its first axis by the rest. */
    ingot_tensor *left, *right;
    float scale;
    ingot_tensor *magnitudes;
    size_t magnitude_axis;
} ingot_lora_change;

/* Start from zero, and set the first three. */
typedef struct {
    const ingot_model *file;
    double weight; /* The user's scale. */
    ingot_notes *notes;

    ingot_json_document settings; /* Empty unless it is PEFT's. */
    double alpha;                 /* For llama.cpp's form of it. May be 0. */
    ingot_lora_change *changes;
    size_t count, capacity;
    ingot_tensor **views;
    size_t view_count, view_capacity;
} ingot_adapter;

/* Whether the model is an adapter that llama.cpp loads, and so has llama.cpp's names. */
bool ingot_is_llama_adapter(const ingot_model *model);

/* What llama.cpp multiplies a sum by. */
float ingot_llama_scale(double alpha, uint64_t rank);

/* Lists the changes. A tensor that is not understood, or has no place in the base, is an error that names it. */
ingot_status ingot_adapter_read(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err);
void ingot_adapter_free(ingot_adapter *adapter);

/* Fails unless the change is one that a tensor of this kind can take. */
ingot_status ingot_lora_check_sum(const ingot_lora_change *change, const char *name, const ingot_tensor *target,
                                  ingot_error *err);
/* Passes `status` through, and adds the adapter's file and the change's tensor to a failure. */
ingot_status ingot_in_change(const ingot_adapter *adapter, const ingot_lora_change *change, ingot_status status,
                             ingot_error *err);

/* ---- For the readers */

ingot_status ingot_adapter_read_peft(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err);
ingot_status ingot_adapter_read_kohya(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err);
ingot_status ingot_adapter_read_llama(ingot_adapter *adapter, const ingot_lora_base *base, ingot_error *err);

ingot_status ingot_adapter_add(ingot_adapter *adapter, const ingot_lora_change *change, ingot_error *err);

/* Passes `status` through. If that is INGOT_OK, the adapter takes over the reference in `*view`. */
ingot_status ingot_adapter_keep(ingot_adapter *adapter, ingot_tensor **view, ingot_status status, ingot_error *err);

/* Lends the adapter's tensor whose name is the first `length` bytes of `stem`, and then `suffix`. It must hold real
 * numbers. If it is absent `*out` is NULL, which with `is_needed` is an error. */
ingot_status ingot_adapter_tensor(const ingot_adapter *adapter, const char *stem, size_t length, const char *suffix,
                                  bool is_needed, ingot_tensor **out, ingot_error *err);

/* Gives the change the factors B [N, r, 1...] and A [r, K...] as matrices. */
ingot_status ingot_adapter_set_factors(ingot_adapter *adapter, ingot_lora_change *change, ingot_tensor *b,
                                       ingot_tensor *a, ingot_error *err);
/* Makes the change's sum its own transpose. */
ingot_status ingot_adapter_transpose(ingot_adapter *adapter, ingot_lora_change *change, ingot_error *err);

ingot_status ingot_lora_fail_no_place(const char *wanted, ingot_error *err);
ingot_status ingot_lora_fail_factors(const ingot_tensor *b, const ingot_tensor *a, ingot_error *err);

#endif
