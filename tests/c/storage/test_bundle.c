#include "layout/reference.h"

#define T(name) INGOT_DTYPE_##name
#define VECTOR(type, count) \
    { T(type), 1, .shape = SHAPE(count) }
#define PLACED(type, count, offset) \
    { T(type), 1, SHAPE(count), .byte_offset = (offset), .window_elements = (count) }

static void composing_aligns_each_slot(void **state) {
    (void)state;
    const struct {
        size_t count;
        ingot_slot slots[4];
        uint64_t offsets[4], total, allocated;
    } cases[] = {
        {2, {{T(F32), 2, .shape = SHAPE(2, 3)}, VECTOR(F64, 3)}, {0, 24}, 48, 48},
        {2, {VECTOR(F32, 1), VECTOR(F64, 1)}, {0, 8}, 16, 16},
        {4, {VECTOR(U8, 3), VECTOR(F16, 3), {.dtype = T(I64)}, VECTOR(BOOL, 1)}, {0, 4, 16, 24}, 25, 25},
        {3, {VECTOR(F32, 3), VECTOR(I4, 5), VECTOR(F16, 1)}, {0, 12, 16}, 18, 20},
        {3, {VECTOR(U8, 1), VECTOR(F64, 0), VECTOR(U8, 1)}, {0, 8, 8}, 9, 9},
        {1, {VECTOR(F32, 0)}, {0}, 0, 4},
    };
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        ingot_storage *storage;
        assert_ok(ingot_storage_allocate_bundle(CPU, cases[c].slots, cases[c].count, &storage, &err));
        assert_int_equal(ingot_storage_slot_count(storage), cases[c].count);
        for (size_t i = 0; i < cases[c].count; i++)
            assert_int_equal(ingot_storage_slot(storage, i)->byte_offset, cases[c].offsets[i]);
        assert_int_equal(ingot_bundle_bytes(ingot_storage_bundle(storage)), cases[c].total);
        assert_int_equal(ingot_storage_bytes(storage), cases[c].allocated);
        ingot_storage_release(storage);
    }
    ingot_bundle *table;
    const ingot_slot gapped = {T(F32), 2, SHAPE(2, 3), (int64_t[]){4, 1}, .name = "gapped"},
                     huge[] = {VECTOR(F64, 1ULL << 60), VECTOR(F64, 1ULL << 60)};
    assert_fails(ingot_bundle_compose(NULL, 0, &table, &err), INGOT_ERR_EMPTY_BUNDLE, "one slot");
    assert_fails(ingot_bundle_compose(&gapped, 1, &table, &err), INGOT_ERR_BAD_SLOT_LAYOUT, "slot 0 'gapped'");
    assert_fails(ingot_bundle_compose(huge, 2, &table, &err), INGOT_ERR_OVERFLOW, "slot 1");
}

static void attaching_checks_in_order(void **state) {
    (void)state;
    const struct {
        size_t count;
        ingot_slot slots[3];
        ingot_status status;
    } cases[] = {
        {0, {{0}}, INGOT_ERR_EMPTY_BUNDLE},
        {1, {PLACED(Q4_0, 32, 1)}, INGOT_ERR_DTYPE_MISMATCH},
        {2, {PLACED(F32, 1, 0), PLACED(Q4_0, 32, 1)}, INGOT_ERR_UNSUPPORTED_DTYPE},
        {1,
         {{T(F32), 2, SHAPE(2, 3), (int64_t[]){4, 1}, .byte_offset = 1, .window_elements = 6}},
         INGOT_ERR_BAD_SLOT_LAYOUT},
        {1, {{T(F32), 1, SHAPE(2), (int64_t[]){-1}, .window_elements = 2}}, INGOT_ERR_BAD_SLOT_LAYOUT},
        {1, {PLACED(F32, 99, 2)}, INGOT_ERR_MISALIGNED},
        {3, {PLACED(F32, 2, 0), PLACED(U8, 1, 0), PLACED(U8, 1, 64)}, INGOT_ERR_STORAGE_TOO_SMALL},
        {3, {PLACED(F32, 2, 8), PLACED(U8, 1, 0), PLACED(U8, 1, 15)}, INGOT_ERR_OVERLAP},
        {3,
         {{T(F32), 2, SHAPE(2, 3), (int64_t[]){4, 1}, .byte_offset = 8, .window_elements = 7},
          PLACED(U8, 0, 9),
          PLACED(U8, 8, 0)},
         INGOT_OK},
        {0, {{0}}, INGOT_ERR_ALREADY_BUNDLED},
    };
    ingot_storage *storage;
    ingot_tensor *view;
    assert_ok(ingot_storage_allocate(CPU, T(F32), 16, &storage, &err));
    assert_true(!ingot_storage_is_bundled(storage) && ingot_storage_slot_count(storage) == 1 &&
                !ingot_storage_slot(storage, 0));
    assert_fails(ingot_tensor_from_slot(storage, 5, &view, &err), INGOT_ERR_NOT_BUNDLED, "no bundle");
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        ingot_bundle *table;
        assert_ok(ingot_bundle_from_slots(cases[c].slots, cases[c].count, &table, &err));
        assert_int_equal(ingot_storage_attach_bundle(storage, table, NULL), cases[c].status);
        ingot_bundle_release(table);
    }
    assert_fails(ingot_tensor_copy_of_slot(storage, 3, &view, &err), INGOT_ERR_INDEX_OUT_OF_BOUNDS, "slot 3");
    ingot_storage_release(storage);
}

static void views_see_later_writes_and_owned_views_do_not(void **state) {
    (void)state;
    const ingot_slot slots[] = {{T(F32), 2, SHAPE(2, 3), .strides = (int64_t[]){1, 2}}, VECTOR(F64, 3)};
    ingot_storage *storage, *clone;
    ingot_tensor *first, *second, *owned;
    assert_ok(ingot_storage_allocate_bundle(CPU, slots, 2, &storage, &err));
    assert_ok(ingot_storage_write(storage, 0, (float[]){0, 1, 2, 3, 4, 5}, 24, &err));
    assert_ok(ingot_tensor_from_slot(storage, 0, &first, &err));
    assert_ok(ingot_tensor_from_slot(storage, 1, &second, &err));
    assert_ok(ingot_tensor_copy_of_slot(storage, 0, &owned, &err));
    assert_int_equal(ingot_tensor_start(second), 3);
    assert_false(ingot_storage_is_bundled(ingot_tensor_storage(owned)));
    assert_ok(ingot_storage_clone(storage, &clone, &err)); /* So that the write moves the bytes. */
    assert_true(ingot_storage_is_bundled(clone));
    assert_ok(ingot_storage_set(storage, T(F32), 0, &(float){9}, &err));
    ingot_storage_release(storage);
    ingot_storage_release(clone);
    assert_reads_as(&(uint64_t){1}, first, (float[]){9, 2, 4, 1, 3, 5});
    const void *data;
    assert_ok(ingot_tensor_data(owned, &data, &err));
    assert_memory_equal(data, ((float[]){0, 2, 4, 1, 3, 5}), 24);
    ingot_tensor_release(first);
    ingot_tensor_release(second);
    ingot_tensor_release(owned);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(composing_aligns_each_slot),
        cmocka_unit_test(attaching_checks_in_order),
        cmocka_unit_test(views_see_later_writes_and_owned_views_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
