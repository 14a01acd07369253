#include "low_rank.h"

#include <ggml-backend.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "job.h"

enum { GRAPH_NODES = 4, TILE = 16 };

typedef struct {
    void *data;
    size_t bytes;
} scratch;

struct low_rank_work {
    /* Products are ggml's, so they use the same threads and kernels as the model does on the CPU. A GPU's are too
     * coarse. `blas` may be NULL. */
    ggml_backend_t blas, cpu;
    struct ggml_context *graph_memory;
    uint32_t random;
    scratch scales, stack, turned_stack, tests, images, turned_images, gram, triangle;
};

static void *room(scratch *s, size_t count, size_t size) {
    if (count * size > s->bytes) {
        free(s->data);
        *s = (scratch){cli_allocate(count, size), count * size};
    }
    return s->data;
}

static ggml_backend_t start_backend(enum ggml_backend_dev_type type, int threads) {
    ggml_backend_dev_t device = ggml_backend_dev_by_type(type);
    ggml_backend_t backend = device ? ggml_backend_dev_init(device, NULL) : NULL;
    if (!backend) return NULL;
    const ggml_backend_set_n_threads_t set_threads = (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(
        ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");
    if (set_threads) set_threads(backend, threads);
    return backend;
}

low_rank_work *low_rank_work_new(int threads) {
    low_rank_work *work = cli_allocate(1, sizeof *work);
    work->blas = start_backend(GGML_BACKEND_DEVICE_TYPE_ACCEL, threads);
    work->cpu = start_backend(GGML_BACKEND_DEVICE_TYPE_CPU, threads);
    const size_t bytes = GRAPH_NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(GRAPH_NODES, false);
    work->graph_memory = ggml_init((struct ggml_init_params){bytes, NULL, true});
    return work;
}

void low_rank_work_free(low_rank_work *work) {
    if (!work) return;
    ggml_backend_free(work->blas);
    ggml_backend_free(work->cpu);
    ggml_free(work->graph_memory);
    const scratch all[] = {work->scales, work->stack,         work->turned_stack, work->tests,
                           work->images, work->turned_images, work->gram,         work->triangle};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) free(all[i].data);
    free(work);
}

/* ---- Row-major matrices */

typedef struct {
    float *values;
    size_t rows, columns;
} matrix;

static matrix matrix_in(scratch *s, size_t rows, size_t columns) {
    return (matrix){room(s, rows * columns, sizeof(float)), rows, columns};
}

static struct ggml_tensor *as_tensor(low_rank_work *work, matrix m) {
    struct ggml_tensor *tensor =
        ggml_new_tensor_2d(work->graph_memory, GGML_TYPE_F32, (int64_t)m.columns, (int64_t)m.rows);
    tensor->data = m.values;
    return tensor;
}

/* out = a bᵀ */
static void multiply(low_rank_work *work, matrix a, matrix b, matrix out) {
    ggml_reset(work->graph_memory);
    struct ggml_tensor *product = ggml_mul_mat(work->graph_memory, as_tensor(work, b), as_tensor(work, a));
    product->data = out.values;
    struct ggml_cgraph *graph = ggml_new_graph_custom(work->graph_memory, GRAPH_NODES, false);
    ggml_build_forward_expand(graph, product);
    ggml_backend_graph_compute(work->blas && ggml_backend_supports_op(work->blas, product) ? work->blas : work->cpu,
                               graph);
}

static matrix transposed(matrix m, scratch *s) {
    const matrix out = matrix_in(s, m.columns, m.rows);
    for (size_t first = 0; first < m.rows; first += TILE) {
        const size_t end = smaller(first + TILE, m.rows);
        for (size_t j = 0; j < m.columns; j++) {
            for (size_t i = first; i < end; i++) out.values[j * m.rows + i] = m.values[i * m.columns + j];
        }
    }
    return out;
}

/* Replaces the Gram matrix of some rows by the lower triangular one that makes them orthonormal: the inverse of its
 * Cholesky factor. A row that is nearly a sum of those before it becomes zero. */
static void invert_root(low_rank_work *work, matrix gram) {
    /* Both are set by the Gram matrix's rounding, which must not let a row come out longer than 1. */
    const double margin = 1e-6, least_new_share = 2e-5;
    const size_t n = gram.rows;
    /* Elimination on [ gram | identity ], in one square: a row's part of the identity takes the columns that it has
     * cleared. */
    double *rows = room(&work->triangle, n * n, sizeof *rows);
    for (size_t i = 0; i < n * n; i++) rows[i] = gram.values[i];
    for (size_t i = 0; i < n; i++) {
        double *restrict row = rows + i * n;
        const double length = gram.values[i * n + i], pivot = row[i] + margin * length;
        const double scale = pivot > least_new_share * length ? 1 / sqrt(pivot) : 0;
        row[i] = 1;
        for (size_t j = 0; j < n; j++) row[j] *= scale;
        for (size_t below = i + 1; below < n; below++) {
            double *restrict other = rows + below * n;
            const double share = row[below];
            other[i] = 0;
            for (size_t j = 0; j < n; j++) other[j] -= share * row[j];
        }
        for (size_t j = 0; j < n; j++) gram.values[i * n + j] = j <= i ? (float)row[j] : 0;
    }
}

/* ---- One step */

static void add_squares(double *restrict sums, const float *restrict input, size_t columns) {
    for (size_t j = 0; j < columns; j++) sums[j] += (double)input[j] * input[j];
}

static void scale_row(float *restrict out, const float *restrict row, const float *restrict scales, size_t columns) {
    for (size_t j = 0; j < columns; j++) out[j] = row[j] * scales[j];
}

/* Adds the inputs' squares, and stacks the factors on the inputs, with every column scaled to the new sums. */
static matrix stack_inputs(low_rank_work *work, input_statistics *s, const float *const *inputs, size_t count) {
    const double negligible = 1e-60; /* Its scale would not fit a float. */
    const size_t n = s->columns;
    float *old_scales = room(&work->scales, 2 * n, sizeof(float)), *scales = old_scales + n;
    for (size_t j = 0; j < n; j++) old_scales[j] = (float)sqrt(s->sums[j]);
    for (size_t i = 0; i < count; i++) add_squares(s->sums, inputs[i], n);
    for (size_t j = 0; j < n; j++) {
        scales[j] = s->sums[j] > negligible ? (float)(1 / sqrt(s->sums[j])) : 0;
        old_scales[j] *= scales[j];
    }
    const matrix stack = matrix_in(&work->stack, s->rank + count, n);
    for (size_t i = 0; i < s->rank; i++) scale_row(stack.values + i * n, s->factors + i * n, old_scales, n);
    for (size_t i = 0; i < count; i++) scale_row(stack.values + (s->rank + i) * n, inputs[i], scales, n);
    return stack;
}

/* The directions to look in: those of the factors, and a random one for each row that is still zero. */
static matrix choose_tests(low_rank_work *work, const float *factors, size_t rank, size_t columns) {
    const matrix tests = matrix_in(&work->tests, rank, columns);
    memcpy(tests.values, factors, rank * columns * sizeof *factors);
    for (float *row = tests.values; row != tests.values + rank * columns; row += columns) {
        size_t zeros = 0;
        while (zeros < columns && row[zeros] == 0) zeros++;
        for (size_t j = 0; zeros == columns && j < columns; j++) {
            work->random = work->random * 1664525 + 1013904223;
            row[j] = (float)(work->random >> 8) / (1 << 23) - 1;
        }
    }
    return tests;
}

void low_rank_add(low_rank_work *work, input_statistics *s, const float *const *inputs, size_t count) {
    enum { FIRST_STEPS = 3 }; /* Random directions need a few to find the strong ones. */
    const int steps = s->count == 0 && count > s->rank ? FIRST_STEPS : 1;
    s->count += count;
    if (s->rank == 0) {
        for (size_t i = 0; i < count; i++) add_squares(s->sums, inputs[i], s->columns);
        return;
    }
    const matrix stack = stack_inputs(work, s, inputs, count), turned_stack = transposed(stack, &work->turned_stack);
    const matrix images = matrix_in(&work->images, s->rank, stack.rows),
                 gram = matrix_in(&work->gram, s->rank, s->rank);
    for (int step = 0; step < steps; step++) {
        multiply(work, choose_tests(work, step == 0 ? stack.values : s->factors, s->rank, s->columns), stack, images);
        multiply(work, images, images, gram);
        invert_root(work, gram);
        multiply(work, gram, transposed(images, &work->turned_images), images);
        multiply(work, images, turned_stack, (matrix){s->factors, s->rank, s->columns});
    }
}
