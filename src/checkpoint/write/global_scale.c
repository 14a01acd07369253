/* A scale that depends on every value of its matrices. It is found when it is first read, as plans read no weights. */
#include <float.h>

#include "base/checked.h"
#include "base/endian.h"
#include "base/error.h"
#include "codec/packings.h"
#include "os/thread.h"
#include "tensor/affine/rounding.h"

/* Readers take turns at the next rows that no one has, and then wait for those that are still being searched. */
typedef struct {
    float top;
    ingot_os_mutex lock;
    ingot_os_condition is_idle;
    size_t next_matrix, searching;
    uint64_t next_row;
    int32_t peak;
    ingot_error failure; /* The first, which every reader then gets. */
} search;

static ingot_status search_rows(ingot_reader *reader, const ingot_tensor *matrix, ingot_box rows, uint64_t width,
                                int32_t *peak, ingot_error *err) {
    const ingot_codec_set *kernels;
    INGOT_TRY(ingot_codecs_active(&kernels, err));
    const size_t used = reader->used;
    for (uint64_t column = 0; column < rows.columns; column += width) {
        const ingot_box box = {rows.row, rows.rows, column, ingot_min(width, rows.columns - column)};
        float *values;
        INGOT_TRY(ingot_read_strip(reader, matrix, box, &values, err));
        kernels->packer->raise_peaks(values, box.rows * box.columns, box.rows * box.columns, peak);
        reader->used = used;
    }
    return INGOT_OK;
}

/* The lock is held on entry and on return. */
static void take_turn(ingot_reader *reader, const ingot_tensor *matrix, search *s) {
    const ingot_box size = ingot_strip_size(matrix, matrix->shape[1], 1, INGOT_LARGEST_BLOCK);
    const ingot_box rows = {s->next_row, ingot_min(size.rows, matrix->shape[0] - s->next_row), 0, matrix->shape[1]};
    s->next_row = (s->next_row + rows.rows) % matrix->shape[0];
    s->next_matrix += s->next_row == 0;
    s->searching++;
    ingot_os_unlock(&s->lock);

    int32_t peak = 0;
    ingot_error failure;
    const ingot_status status = search_rows(reader, matrix, rows, size.columns, &peak, &failure);

    ingot_os_lock(&s->lock);
    if (peak > s->peak) s->peak = peak;
    if (status != INGOT_OK && s->failure.status == INGOT_OK) s->failure = failure;
    if (--s->searching == 0) ingot_os_wake_all(&s->is_idle);
}

static ingot_status compute_global_scale(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                         uint8_t *values, ingot_error *err) {
    (void)region;
    search *s = tensor->state;
    ingot_os_lock(&s->lock);
    while (s->next_matrix < tensor->input_count && s->failure.status == INGOT_OK)
        take_turn(reader, tensor->inputs[s->next_matrix], s);
    while (s->searching > 0) ingot_os_wait(&s->is_idle, &s->lock);
    ingot_os_unlock(&s->lock);
    if (s->failure.status != INGOT_OK && err) *err = s->failure;

    /* A value that is not finite is refused by the block that has it, which can say where it is. */
    const float peak = ingot_f32_of_bits((uint32_t)s->peak), scale = peak > 0 && peak <= FLT_MAX ? s->top / peak : 1;
    ingot_store_f32(values, scale < FLT_MAX ? scale : FLT_MAX);
    return s->failure.status;
}

static void destroy_global_scale(ingot_tensor *tensor) {
    search *s = tensor->state;
    ingot_os_condition_destroy(&s->is_idle);
    ingot_os_mutex_destroy(&s->lock);
}

static const ingot_tensor_kind global_scale_kind = {.compute = compute_global_scale, .destroy = destroy_global_scale};

ingot_status ingot_global_scale_new(ingot_tensor *const *matrices, size_t count, float top, ingot_tensor **out,
                                    ingot_error *err) {
    const ingot_tensor_recipe recipe = {&global_scale_kind, INGOT_DTYPE_F32, (const uint64_t[]){1}, 1,
                                        matrices,           count,           sizeof(search)};
    INGOT_TRY(ingot_tensor_new(&recipe, out, err));
    search *s = (*out)->state;
    *s = (search){.top = top};
    ingot_os_mutex_init(&s->lock);
    ingot_os_condition_init(&s->is_idle);
    (*out)->panel_rows = 0;
    return INGOT_OK;
}
