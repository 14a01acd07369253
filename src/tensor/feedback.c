#include "tensor/feedback.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "base/error.h"
#include "codec/feedback/blocks.h"
#include "os/thread.h"

/* A matrix that is being rounded. */
typedef struct loan {
    ingot_gains gains;
    uint64_t matrix, done;
    size_t borrowers;
    ingot_os_mutex making; /* Guards the gains until they are made. */
    bool is_made;
    struct loan *next;
} loan;

struct ingot_feedback {
    ingot_refcount references;
    ingot_tensor *importance, *factors;
    size_t step, columns;
    uint64_t matrix_values;
    ingot_os_mutex lock; /* Guards the list, and its counts. */
    loan *loans;
};

ingot_status ingot_feedback_new(const ingot_tensor *weight, ingot_tensor *importance, ingot_tensor *factors,
                                size_t step, ingot_feedback **out, ingot_error *err) {
    ingot_feedback *feedback = *out = malloc(sizeof **out);
    if (!feedback) return ingot_fail_memory(err);
    *feedback = (ingot_feedback){.references = 1,
                                 .importance = ingot_tensor_retain(importance),
                                 .factors = ingot_tensor_retain(factors),
                                 .step = step,
                                 .columns = factors->shape[2],
                                 .matrix_values = weight->elements / factors->shape[0]};
    ingot_os_mutex_init(&feedback->lock);
    return INGOT_OK;
}

static void end_loan(loan **link) {
    loan *ended = *link;
    *link = ended->next;
    ingot_gains_free(&ended->gains);
    ingot_os_mutex_destroy(&ended->making);
    free(ended);
}

ingot_feedback *ingot_feedback_retain(ingot_feedback *feedback) {
    if (feedback) ingot_refcount_add(&feedback->references);
    return feedback;
}

void ingot_feedback_release(ingot_feedback *feedback) {
    if (!feedback || !ingot_refcount_drop(&feedback->references)) return;
    while (feedback->loans) end_loan(&feedback->loans);
    ingot_os_mutex_destroy(&feedback->lock);
    ingot_tensor_release(feedback->importance);
    ingot_tensor_release(feedback->factors);
    free(feedback);
}

const ingot_tensor *ingot_feedback_factors(const ingot_feedback *feedback) { return feedback->factors; }

/* ---- Lending gains */

static ingot_status make_gains(const ingot_feedback *feedback, loan *l, ingot_error *err) {
    const size_t columns = feedback->columns, stored_rank = feedback->factors->shape[1];
    const size_t rank = ingot_min(stored_rank, INGOT_MOST_FEEDBACK_RANK);
    const ingot_codec_set *kernels;
    INGOT_TRY(ingot_codecs_active(&kernels, err));
    float *values = malloc((1 + rank) * columns * sizeof *values);
    if (!values) return ingot_fail_memory(err);
    ingot_gains_free(&l->gains); /* What a failure on another thread left. */
    l->gains = (ingot_gains){0};
    const ingot_input_statistics inputs = {columns, rank, values, values + columns};
    ingot_status status =
        ingot_tensor_read(feedback->importance, l->matrix * columns, columns, INGOT_DTYPE_F32, values, err);
    if (status == INGOT_OK) {
        status = ingot_tensor_read(feedback->factors, l->matrix * stored_rank * columns, rank * columns,
                                   INGOT_DTYPE_F32, values + columns, err);
    }
    if (status == INGOT_OK) status = ingot_gains_make(kernels, &inputs, feedback->step, &l->gains, err);
    free(values);
    return status;
}

ingot_status ingot_feedback_borrow(ingot_feedback *feedback, uint64_t matrix, const ingot_gains **out,
                                   ingot_error *err) {
    ingot_os_lock(&feedback->lock);
    loan **link = &feedback->loans;
    while (*link && (*link)->matrix != matrix) link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link))) {
        (*link)->matrix = matrix;
        ingot_os_mutex_init(&(*link)->making);
    }
    loan *l = *link;
    if (l) l->borrowers++;
    ingot_os_unlock(&feedback->lock);
    if (!l) return ingot_fail_memory(err);

    ingot_os_lock(&l->making);
    const ingot_status status = l->is_made ? INGOT_OK : make_gains(feedback, l, err);
    l->is_made = status == INGOT_OK;
    ingot_os_unlock(&l->making);
    *out = &l->gains;
    if (status != INGOT_OK) ingot_feedback_give_back(feedback, &l->gains, 0);
    return status;
}

void ingot_feedback_give_back(ingot_feedback *feedback, const ingot_gains *gains, uint64_t done) {
    ingot_os_lock(&feedback->lock);
    loan **link = &feedback->loans;
    while (&(*link)->gains != gains) link = &(*link)->next;
    (*link)->done += done;
    if (--(*link)->borrowers == 0 && (*link)->done >= feedback->matrix_values) end_loan(link);
    ingot_os_unlock(&feedback->lock);
}

/* ---- Block formats */

ingot_status ingot_feedback_encode(ingot_feedback *feedback, const ingot_transcoder *transcoder, const uint8_t *src,
                                   uint8_t *dst, uint64_t first, size_t count, ingot_scratch *scratch,
                                   size_t *refused_at, ingot_error *err) {
    const size_t columns = feedback->columns, per_matrix = feedback->matrix_values;
    ingot_transcoder widening = *transcoder;
    widening.to = INGOT_DTYPE_F32;
    void *memory = ingot_scratch_take(scratch, ingot_tile_bytes(columns));
    if (!memory) return ingot_fail_memory(err);
    for (size_t done = 0, length; done < count; done += length) {
        length =
            ingot_min(ingot_min(count - done, INGOT_TILE_ROWS * columns), per_matrix - (first + done) % per_matrix);
        const ingot_tile tile = ingot_tile_in(memory, transcoder->codecs, length / columns, columns);
        const ingot_gains *gains;
        INGOT_TRY(ingot_feedback_borrow(feedback, (first + done) / per_matrix, &gains, err));
        size_t at = 0;
        ingot_status status = ingot_transcode(&widening, src + ingot_dtype_bytes_of(transcoder->from, done),
                                              tile.values, length, &at, err);
        if (status == INGOT_OK) {
            status = ingot_encode_tile(&tile, gains, transcoder->to, transcoder->params,
                                       dst + ingot_dtype_bytes_of(transcoder->to, done), &at, err);
        }
        ingot_feedback_give_back(feedback, gains, length);
        if (status == INGOT_OK) continue;
        *refused_at = done + at;
        return status;
    }
    return INGOT_OK;
}
