#include "model/lora/links.h"

#include <math.h>
#include <stdlib.h>

#include "base/endian.h"
#include "format/derived.h"
#include "model/lora/base.h"
#include "tensor/tensor.h"

/* ---- Tensors that count their own positions. Positions run on from one entry to the next, and 0 is no position. */

static ingot_status compute_positions(ingot_reader *reader, const ingot_tensor *tensor, const ingot_region *region,
                                      uint8_t *values, ingot_error *err) {
    (void)reader, (void)err;
    const uint64_t count = ingot_shape_product(region->extent, tensor->rank);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t position = *(const uint64_t *)tensor->state, rest = i, stride = 1;
        for (size_t k = tensor->rank; k-- > 0; rest /= region->extent[k], stride *= tensor->shape[k])
            position += (region->start[k] + rest % region->extent[k]) * stride;
        ingot_store_f64(values + i * sizeof(double), (double)position);
    }
    return INGOT_OK;
}

static const ingot_tensor_kind positions_kind = {.compute = compute_positions};

typedef struct {
    const ingot_model *model;
    const ingot_link_search *search;
    uint64_t *firsts; /* For each entry, and then the end. */
    ingot_reader reader;
} finder;

static ingot_status add_positions(const finder *f, ingot_model *probe, ingot_error *err) {
    probe->stands_for = f->model;
    f->firsts[0] = 1;
    for (size_t i = 0; i < f->model->count; i++) {
        const ingot_entry *entry = &f->model->entries[i];
        ingot_tensor *tensor;
        INGOT_TRY(ingot_entry_tensor(entry, &tensor, err));
        const bool is_matrix = tensor->rank >= 2 && ingot_lora_is_real(tensor);
        f->firsts[i + 1] = f->firsts[i] + (is_matrix ? tensor->elements : 0);
        if (f->firsts[i + 1] >> 53)
            return ingot_fail(err, INGOT_ERR_LIMIT_EXCEEDED, "the base has more than 2^53 values");
        const ingot_tensor_recipe recipe = {&positions_kind, INGOT_DTYPE_F64, tensor->shape, tensor->rank,
                                            .state_size = sizeof(uint64_t)};
        if (is_matrix) INGOT_TRY(ingot_tensor_new(&recipe, &tensor, err));
        if (is_matrix) *(uint64_t *)tensor->state = f->firsts[i];
        INGOT_TRY(ingot_model_adopt_like(probe, entry, is_matrix ? tensor : ingot_tensor_retain(tensor), err));
    }
    return INGOT_OK;
}

/* ---- Reading them back */

typedef struct {
    size_t entry; /* INGOT_NO_INDEX if the value is no position. */
    uint64_t matrix, at[2];
} place;

static place place_of(const finder *f, double value) {
    if (!(value >= 1 && value < (double)f->firsts[f->model->count]) || value != floor(value))
        return (place){.entry = INGOT_NO_INDEX};
    size_t low = 0;
    for (size_t high = f->model->count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        *(f->firsts[middle] <= (uint64_t)value ? &low : &high) = middle;
    }
    const ingot_tensor_info *info = &f->model->entries[low].info;
    const uint64_t position = (uint64_t)value - f->firsts[low], *shape = info->shape + info->rank - 2;
    return (place){low, position / shape[1] / shape[0], {position / shape[1] % shape[0], position % shape[1]}};
}

static bool share_matrix(place a, place b) { return a.entry == b.entry && a.matrix == b.matrix; }

static ingot_status read_places(finder *f, const ingot_tensor *tensor, ingot_box box, place *out, ingot_error *err) {
    ingot_panel panel;
    INGOT_TRY(ingot_reader_box(&f->reader, tensor, box, &panel, err));
    for (uint64_t i = 0; i < box.rows * box.columns; i++)
        out[i] = place_of(f, ingot_load_f64(panel.data + i * sizeof(double)));
    return INGOT_OK;
}

/* One matrix of a translated tensor, and room for what its first column and one of its rows hold. */
typedef struct {
    const ingot_tensor *tensor;
    size_t entry;
    uint64_t matrix, rows, columns;
    place *down, *across;
    uint64_t *lines[2][2]; /* The original's and its own. */
} matrix;

/* Links the rows, from `first` on, that come from the same matrix as that one, and strikes them out. */
static ingot_status link_rows(finder *f, const matrix *m, uint64_t first, ingot_error *err) {
    const place corner = m->down[first];
    INGOT_TRY(read_places(f, m->tensor, (ingot_box){m->matrix * m->rows + first, 1, 0, m->columns}, m->across, err));
    const bool turns = m->across[m->columns - 1].at[0] != corner.at[0];
    ingot_link link = {{corner.entry, corner.matrix, {m->lines[0][0], m->lines[0][1]}, turns},
                       {m->entry, m->matrix, {m->lines[1][0], m->lines[1][1]}, false},
                       {0, m->columns}};
    bool is_regular = true;
    for (uint64_t j = 0; j < m->columns; j++) {
        is_regular &= share_matrix(m->across[j], corner) && m->across[j].at[turns] == corner.at[turns];
        m->lines[0][1][j] = m->across[j].at[!turns];
        m->lines[1][1][j] = j;
    }
    for (uint64_t i = first; i < m->rows; i++) {
        if (!share_matrix(m->down[i], corner) || m->down[i].at[!turns] != corner.at[!turns]) continue;
        m->lines[0][0][link.counts[0]] = m->down[i].at[turns];
        m->lines[1][0][link.counts[0]++] = i;
        m->down[i].entry = INGOT_NO_INDEX;
    }
    return is_regular ? f->search->visit(f->search->context, &link, err) : INGOT_OK;
}

static ingot_status link_matrices(finder *f, matrix *m, ingot_error *err) {
    for (; m->matrix * m->rows * m->columns < m->tensor->elements; m->matrix++) {
        INGOT_TRY(read_places(f, m->tensor, (ingot_box){m->matrix * m->rows, m->rows, 0, 1}, m->down, err));
        for (uint64_t i = 0; i < m->rows; i++) {
            if (m->down[i].entry != INGOT_NO_INDEX) INGOT_TRY(link_rows(f, m, i, err));
        }
    }
    return INGOT_OK;
}

static ingot_status link_tensor(finder *f, const ingot_model *translated, size_t entry, ingot_error *err) {
    ingot_tensor *tensor;
    INGOT_TRY(ingot_entry_tensor(&translated->entries[entry], &tensor, err));
    if (tensor->rank < 2 || tensor->dtype != INGOT_DTYPE_F64 || tensor->elements == 0) return INGOT_OK;
    const uint64_t rows = tensor->shape[tensor->rank - 2], columns = tensor->shape[tensor->rank - 1],
                   both = rows + columns;
    place *places = calloc(both, sizeof *places);
    uint64_t *lines = calloc(both, 2 * sizeof *lines);
    ingot_status status = places && lines ? INGOT_OK : ingot_fail_memory(err);
    if (status == INGOT_OK) {
        matrix m = {tensor,
                    entry,
                    0,
                    rows,
                    columns,
                    places,
                    places + rows,
                    {{lines, lines + rows}, {lines + both, lines + both + rows}}};
        status = link_matrices(f, &m, err);
    }
    free(lines);
    free(places);
    return status;
}

ingot_status ingot_find_links(const ingot_model *model, const ingot_link_search *search, ingot_error *err) {
    finder f = {model, search, calloc(model->count + 1, sizeof *f.firsts), {0}};
    ingot_model *probe = NULL, *translated = NULL;
    ingot_status status = f.firsts ? ingot_model_create_like(model, &probe, err) : ingot_fail_memory(err);
    if (status == INGOT_OK) status = add_positions(&f, probe, err);
    if (status == INGOT_OK) status = search->translate(probe, &translated, err);
    for (size_t i = 0; status == INGOT_OK && translated && i < translated->count; i++)
        status = link_tensor(&f, translated, i, err);
    ingot_model_close(translated);
    ingot_model_close(probe);
    ingot_reader_free(&f.reader);
    free(f.firsts);
    return status;
}
