/* Options structs from callers that are older or newer than the library, or that left out the size. */
#include "base/options.h"
#include "support/test.h"

static void a_size_of_zero_is_that_of_the_first_release(void **state) {
    (void)state;
    const float large = 1e6F;
    uint16_t half;
    assert_ok(ingot_encode(INGOT_DTYPE_F16, &large, &half, 1, 1, &(ingot_encode_options){0}, &err));
    assert_int_equal(half, 0x7C00);
    const ingot_encode_options saturate = {.overflow = INGOT_OVERFLOW_SATURATE};
    assert_ok(ingot_encode(INGOT_DTYPE_F16, &large, &half, 1, 1, &saturate, &err));
    assert_int_equal(half, 0x7BFF);

    int context;
    const ingot_convert_options given = {.force = true, .progress_context = &context};
    ingot_convert_options chosen;
    assert_ok(ingot_options_read(&given, &chosen, sizeof chosen, &err));
    assert_true(chosen.force);
    assert_ptr_equal(chosen.progress_context, &context);
}

static void an_old_callers_padding_sets_no_field(void **state) {
    (void)state;
    enum { RELEASED_SIZE = 2 * sizeof(size_t) };
    ingot_open_options given, chosen;
    memset(&given, 0xFF, sizeof given);
    given.raw = true;
    for (given.struct_size = 0; given.struct_size <= RELEASED_SIZE; given.struct_size += RELEASED_SIZE) {
        assert_ok(ingot_options_read(&given, &chosen, sizeof chosen, &err));
        assert_true(chosen.raw);
        for (size_t i = RELEASED_SIZE; i < sizeof chosen; i++) assert_int_equal(((const uint8_t *)&chosen)[i], 0);
    }
}

static void a_newer_callers_field_must_be_zero(void **state) {
    (void)state;
    struct {
        ingot_run_options known;
        size_t newer;
    } given = {.known = {.struct_size = sizeof given, .threads = 3}};
    ingot_run_options chosen;
    assert_ok(ingot_options_read(&given, &chosen, sizeof chosen, &err));
    assert_int_equal(chosen.threads, 3);
    given.newer = 1;
    assert_fails(ingot_options_read(&given, &chosen, sizeof chosen, &err), INGOT_ERR_UNSUPPORTED, "lacks");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_size_of_zero_is_that_of_the_first_release),
                                       cmocka_unit_test(an_old_callers_padding_sets_no_field),
                                       cmocka_unit_test(a_newer_callers_field_must_be_zero)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
