/* Fails each of the library's allocations in turn. The linker sends them, and the test's own, through these wrappers.
 */
#include "base/error.h"
#include "tensor/sample_schema.h"

static long until_failure = -1, live;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#if defined(_WIN32)
/* There the wrappers take the runtime's names, as it has second ones. Aligned memory is apart, and not covered. */
#define __wrap_malloc malloc
#define __wrap_calloc calloc
#define __wrap_realloc realloc
#define __wrap_free free
#define __real_malloc _malloc_base
#define __real_calloc _calloc_base
#define __real_realloc _realloc_base
#define __real_free _free_base
#endif

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *memory);

static bool may_allocate(bool adds_one) {
    if (until_failure-- == 0) return false;
    live += adds_one;
    return true;
}

void *__wrap_malloc(size_t size) { return may_allocate(true) ? __real_malloc(size) : NULL; }
void *__wrap_calloc(size_t count, size_t size) { return may_allocate(true) ? __real_calloc(count, size) : NULL; }
void *__wrap_realloc(void *old, size_t size) { return may_allocate(!old) ? __real_realloc(old, size) : NULL; }
#if !defined(_WIN32)
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return may_allocate(true) ? __real_aligned_alloc(alignment, size) : NULL;
}
#endif

void __wrap_free(void *memory) {
    live -= memory != NULL;
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Whatever a scenario has made when it stops. */
typedef struct {
    ingot_buffer *buffers[SAMPLE_COMPONENTS];
    ingot_storage *storages[3];
    ingot_tensor *tensors[8];
    ingot_layout *layouts[2];
    ingot_schema *schema;
    char *text;
} holdings;

static void fail_each_allocation(ingot_status (*scenario)(holdings *held, ingot_error *err)) {
    for (long failing = 0;; failing++) {
        holdings held = {0};
        ingot_error err = {0};
        const long live_before = live;
        until_failure = failing;
        const ingot_status status = scenario(&held, &err);
        const bool one_failed = until_failure < 0;
        until_failure = -1;
        for (size_t i = 0; i < COUNT_OF(held.buffers); i++) ingot_buffer_release(held.buffers[i]);
        for (size_t i = 0; i < COUNT_OF(held.storages); i++) ingot_storage_release(held.storages[i]);
        for (size_t i = 0; i < COUNT_OF(held.tensors); i++) ingot_tensor_release(held.tensors[i]);
        for (size_t i = 0; i < COUNT_OF(held.layouts); i++) ingot_layout_free(held.layouts[i]);
        ingot_schema_free(held.schema);
        ingot_free(held.text);
        assert_int_equal(live, live_before);
        if (status != (one_failed ? INGOT_ERR_NO_MEMORY : INGOT_OK))
            fail_msg("allocation %ld: %d, %s", failing, status, err.message);
        if (one_failed) continue;
        assert_true(failing > 10);
        return;
    }
}

static ingot_status share_and_write(holdings *held, ingot_error *err) {
    const ingot_slot slots[] = {{INGOT_DTYPE_I4, 1, SHAPE(5), .name = "codes"}, {.dtype = INGOT_DTYPE_F32}};
    INGOT_TRY(ingot_storage_allocate_bundle(CPU, slots, 2, &held->storages[0], err));
    INGOT_TRY(ingot_storage_clone(held->storages[0], &held->storages[1], err));
    const ingot_status status = ingot_storage_set(held->storages[1], INGOT_DTYPE_I4, 1, &(int8_t){5}, err);
    int8_t value;
    INGOT_TRY(ingot_storage_get(held->storages[1], INGOT_DTYPE_I4, 1, &value, NULL));
    assert_int_equal(value, status == INGOT_OK ? 5 : 0);
    assert_int_equal(ingot_storage_buffer(held->storages[0]) == ingot_storage_buffer(held->storages[1]),
                     status != INGOT_OK);
    INGOT_TRY(status);
    INGOT_TRY(ingot_storage_describe(held->storages[1], &held->text, err));
    INGOT_TRY(ingot_buffer_map_file(TEST_DATA "/layouts.json", &held->buffers[0], err));
    INGOT_TRY(ingot_tensor_copy_of_slot(held->storages[1], 0, &held->tensors[0], err));
    ingot_dl_managed_tensor *lent;
    INGOT_TRY(ingot_tensor_to_dlpack(held->tensors[0], &lent, err));
    const ingot_status imported = ingot_tensor_from_dlpack(lent, &held->tensors[1], err);
    if (imported != INGOT_OK) lent->deleter(lent);
    return imported;
}

static ingot_status view_repack_and_encode(holdings *held, ingot_error *err) {
    static const ingot_encoding nf4 = {
        1, {{INGOT_LAYER_AFFINE_BLOCK, INGOT_DTYPE_U4, 1, {16}, .has_zero_point = true, .nf4 = true}}};
    ingot_tensor **tensors = held->tensors;
    INGOT_TRY(ingot_buffer_open_file(TEST_DATA "/layouts.json", &held->buffers[0], err));
    INGOT_TRY(ingot_tensor_from_buffer(held->buffers[0], 1, INGOT_DTYPE_MXFP4, SHAPE(3, 64), 2, &tensors[0], err));
    INGOT_TRY(ingot_tensor_transpose(tensors[0], 0, 1, &tensors[1], err));
    INGOT_TRY(ingot_tensor_reshape(tensors[1], SHAPE(6, 32), 2, &tensors[2], err));
    INGOT_TRY(ingot_layout_tiles_for(SHAPE(6, 32), SHAPE(4, 4), NULL, 2, &held->layouts[0], err));
    INGOT_TRY(ingot_layout_to_json(held->layouts[0], &held->text, err));
    INGOT_TRY(ingot_layout_from_json(held->text, strlen(held->text), &held->layouts[1], err));
    INGOT_TRY(ingot_tensor_relayout(tensors[2], held->layouts[1], &tensors[3], err));
    INGOT_TRY(ingot_tensor_encode_affine(tensors[3], &nf4, &held->storages[0], err));
    INGOT_TRY(ingot_tensor_from_affine_bundle(held->storages[0], &tensors[4], err));
    return ingot_tensor_copy(tensors[4], INGOT_DTYPE_F16, CPU, &tensors[5], err);
}

static ingot_status parse_and_read_trees(holdings *held, ingot_error *err) {
    char text[sizeof sample_schema];
    use_double_quotes(memcpy(text, sample_schema, sizeof text));
    INGOT_TRY(ingot_schema_from_json(text, strlen(text), &held->schema, err));
    INGOT_TRY(ingot_schema_to_json(held->schema, &held->text, err));
    for (size_t i = 0; i < SAMPLE_COMPONENTS; i++) {
        INGOT_TRY(ingot_buffer_allocate(CPU, ingot_schema_component(held->schema, i)->bytes, &held->buffers[i], err));
    }
    for (size_t i = 0; i < ingot_schema_tensor_count(held->schema); i++) {
        INGOT_TRY(ingot_schema_open_tensor(held->schema, ingot_schema_tensor(held->schema, i)->id, held->buffers,
                                           &held->tensors[2 * i], err));
        INGOT_TRY(ingot_tensor_copy(held->tensors[2 * i], INGOT_DTYPE_BF16, CPU, &held->tensors[2 * i + 1], err));
    }
    return INGOT_OK;
}

static void storage_leaks_nothing_and_changes_nothing(void **state) {
    (void)state;
    fail_each_allocation(share_and_write);
}

static void views_and_encodings_leak_nothing(void **state) {
    (void)state;
    fail_each_allocation(view_repack_and_encode);
}

static void trees_leak_nothing(void **state) {
    (void)state;
    fail_each_allocation(parse_and_read_trees);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(storage_leaks_nothing_and_changes_nothing),
        cmocka_unit_test(views_and_encodings_leak_nothing),
        cmocka_unit_test(trees_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
