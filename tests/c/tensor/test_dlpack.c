#include "layout/reference.h"

/* The offsets of DLManagedTensorVersioned on a 64-bit target. */
_Static_assert(offsetof(ingot_dl_managed_tensor, tensor) == 32 && sizeof(ingot_dl_tensor) == 48 &&
                   offsetof(ingot_dl_tensor, type_code) == 20,
               "the DLPack ABI");

static void an_export_shares_memory_and_never_changes(void **state) {
    (void)state;
    ingot_tensor *tensor = tensor_of(INGOT_DTYPE_F32, (float[]){0, 1, 2, 3, 4, 5}, SHAPE(2, 3), 2), *reversed,
                 *imported;
    assert_ok(ingot_tensor_slice(tensor, 1, 2, 3, -1, &reversed, &err));
    const void *data;
    assert_ok(ingot_tensor_data(reversed, &data, &err));
    ingot_dl_managed_tensor *lent;
    assert_ok(ingot_tensor_to_dlpack(reversed, &lent, &err));
    assert_true(lent->major == 1 && lent->flags == INGOT_DL_READ_ONLY && lent->tensor.data == data);
    assert_true(lent->tensor.type_code == 2 && lent->tensor.type_bits == 32 && lent->tensor.strides[1] == -1);
    assert_ok(ingot_storage_set(ingot_tensor_storage(tensor), INGOT_DTYPE_F32, 0, &(float){9}, &err));
    ingot_tensor_release(reversed);
    ingot_tensor_release(tensor);
    assert_ok(ingot_tensor_from_dlpack(lent, &imported, &err));
    assert_reads_as(&(uint64_t){1}, imported, (float[]){2, 1, 0, 5, 4, 3});
    ingot_tensor_release(imported);
}

static void what_has_no_address_is_copied_or_refused(void **state) {
    (void)state;
    ingot_tensor *nibbles = tensor_of(INGOT_DTYPE_U4, "\x21\x43", SHAPE(4), 1), *odd;
    ingot_tensor *blocks = tensor_of(INGOT_DTYPE_Q4_0, (uint8_t[18]){0}, SHAPE(32), 1);
    ingot_dl_managed_tensor *lent;
    assert_ok(ingot_tensor_slice(nibbles, 0, 1, 3, 1, &odd, &err));
    assert_ok(ingot_tensor_to_dlpack(odd, &lent, &err));
    assert_true(lent->flags & INGOT_DL_COPIED);
    assert_memory_equal(lent->tensor.data, "\x32\x04", 2);
    lent->deleter(lent);
    assert_fails(ingot_tensor_to_dlpack(blocks, &lent, &err), INGOT_ERR_UNSUPPORTED_DTYPE, "Q4_0");
    ingot_tensor_release(odd);
    ingot_tensor_release(nibbles);
    ingot_tensor_release(blocks);
}

static void count_deletion(ingot_dl_managed_tensor *self) { ++*(int *)self->context; }

static void an_import_deletes_once_and_only_after_success(void **state) {
    (void)state;
    int deletions = 0;
    int16_t values[] = {9, 1, 2};
    const ingot_dl_managed_tensor good = {
        1, 0, &deletions, count_deletion, 0, {values, INGOT_DL_DEVICE_CPU, 0, 1, 0, 16, 1, (int64_t[]){2}, NULL, 2}};
    ingot_dl_managed_tensor cases[] = {good, good, good, good, good};
    cases[0].major = 2;
    cases[1].tensor.device_type = INGOT_DL_DEVICE_CUDA;
    cases[2].tensor.type_lanes = 4;
    cases[3].tensor.strides = (int64_t[]){INT64_MIN};
    static const ingot_status statuses[] = {INGOT_ERR_UNSUPPORTED, INGOT_ERR_WRONG_BACKEND, INGOT_ERR_UNSUPPORTED_DTYPE,
                                            INGOT_ERR_OVERFLOW, INGOT_OK};
    ingot_tensor *tensor;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(ingot_tensor_from_dlpack(&cases[i], &tensor, NULL), statuses[i]);
    assert_reads_as(&(uint64_t){1}, tensor, (float[]){1, 2});
    assert_int_equal(deletions, 0);
    ingot_tensor_release(tensor);
    assert_int_equal(deletions, 1);
}

static void lanes_that_fill_a_byte_lengthen_the_last_axis(void **state) {
    (void)state;
    uint8_t pairs[] = {0x10, 0x32, 0x54, 0x76};
    ingot_dl_managed_tensor managed = {
        .major = 1, .tensor = {pairs, INGOT_DL_DEVICE_CPU, 0, 2, 17, 4, 2, (int64_t[]){2, 2}, (int64_t[]){1, 2}, 0}};
    ingot_tensor *tensor;
    assert_ok(ingot_tensor_from_dlpack(&managed, &tensor, &err));
    assert_memory_equal(ingot_tensor_shape(tensor), SHAPE(2, 4), 2 * sizeof(uint64_t));
    assert_reads_as(&(uint64_t){1}, tensor, (float[]){0, 0.5F, 2, 3, 1, 1.5F, 4, 6});
    ingot_tensor_release(tensor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_export_shares_memory_and_never_changes),
        cmocka_unit_test(what_has_no_address_is_copied_or_refused),
        cmocka_unit_test(lanes_that_fill_a_byte_lengthen_the_last_axis),
        cmocka_unit_test(an_import_deletes_once_and_only_after_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
