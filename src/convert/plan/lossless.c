/* Keeping a quantized checkpoint's values exactly, in as few bytes as the container allows. */
#include <stdlib.h>

#include "base/checked.h"
#include "base/parallel.h"
#include "base/text.h"
#include "convert/plan/checkpoints.h"
#include "dtype/dtype.h"
#include "source/http/wait.h"
#include "tensor/affine/recode.h"

bool ingot_asks_for_lossless(const char *type) { return type && ingot_equals_any_case(type, "lossless"); }

static const ingot_dtype smallest_first[] = {INGOT_DTYPE_TQ2_0, INGOT_DTYPE_MXFP4, INGOT_DTYPE_Q4_0, INGOT_DTYPE_Q4_1,
                                             INGOT_DTYPE_Q5_0,  INGOT_DTYPE_Q5_1,  INGOT_DTYPE_Q8_0, INGOT_DTYPE_BF16};

static ingot_dtype_set types_in_question(const ingot_plan *plan, const ingot_output_tensor *tensor,
                                         ingot_type_choice choice) {
    if (!tensor->origin->info.scheme) return 0;
    if (!choice.seeks_lossless) return ingot_dtype_is_quantized(choice.dtype) ? INGOT_DTYPE_BIT(choice.dtype) : 0;
    ingot_dtype_set set = 0;
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        if (plan->container->holds(smallest_first[i])) set |= INGOT_DTYPE_BIT(smallest_first[i]);
    }
    return set;
}

/* A tensor, and the types that may hold its values. */
typedef struct {
    size_t index;
    ingot_dtype_set types;
} candidate;

typedef struct {
    const ingot_output *output;
    candidate *candidates;
    size_t count;
} survey;

static ingot_status survey_one(void *context, size_t worker, uint64_t job, ingot_error *err) {
    (void)worker;
    const survey *s = context;
    candidate *c = &s->candidates[job];
    const ingot_output_tensor *tensor = &s->output->tensors[c->index];
    return ingot_in_entry(tensor->origin, ingot_keep_lossless_types(tensor->values, &c->types, err), err);
}

/* Only the calling thread has the caller's waiter, and the others may be waiting for the network too. */
static ingot_status ask_waiter(void *context, ingot_error *err) {
    (void)context;
    return ingot_check_waiting(err);
}

static ingot_status take_smallest(ingot_output_tensor *tensor, ingot_dtype_set types, ingot_type_choice *choice,
                                  size_t *recoded_counts, ingot_error *err) {
    for (size_t i = 0; i < INGOT_COUNT_OF(smallest_first); i++) {
        const ingot_dtype dtype = smallest_first[i];
        if (!(types & INGOT_DTYPE_BIT(dtype))) continue;
        if (choice->seeks_lossless) *choice = (ingot_type_choice){.wanted = dtype, .dtype = dtype};
        if (!ingot_dtype_is_quantized(dtype)) break;
        ingot_tensor *recoded;
        INGOT_TRY(ingot_in_entry(tensor->origin, ingot_recode(tensor->values, dtype, &recoded, err), err));
        ingot_tensor_release(tensor->values);
        tensor->values = recoded;
        recoded_counts[dtype]++;
        break;
    }
    return INGOT_OK;
}

ingot_status ingot_plan_recode(ingot_plan *plan, ingot_type_choice *choices, ingot_error *err) {
    ingot_output *output = &plan->output;
    survey s = {output, calloc(output->tensor_count + 1, sizeof *s.candidates), 0};
    if (!s.candidates) return ingot_fail_memory(err);
    for (size_t i = 0; i < output->tensor_count; i++) {
        const ingot_dtype_set types = types_in_question(plan, &output->tensors[i], choices[i]);
        if (!types) continue;
        ingot_expect_survey(&plan->surveyed, output->tensors[i].values, types);
        s.candidates[s.count++] = (candidate){i, types};
    }
    const size_t threads = ingot_thread_count(plan->run.threads, s.count);
    ingot_status status = ingot_parallel_watched(threads, s.count, survey_one, ask_waiter, &s, err);
    size_t recoded[INGOT_DTYPE_COUNT] = {0};
    for (const candidate *c = s.candidates; status == INGOT_OK && c < s.candidates + s.count; c++)
        status = take_smallest(&output->tensors[c->index], c->types, &choices[c->index], recoded, err);
    free(s.candidates);
    for (size_t dtype = 0; dtype < INGOT_DTYPE_COUNT; dtype++) {
        if (recoded[dtype] == 0) continue;
        ingot_inform(&output->notes, NULL, "lossless repack of %zu tensor(s) to %s: every value is unchanged",
                     recoded[dtype], ingot_dtype_name((ingot_dtype)dtype));
    }
    return status;
}
