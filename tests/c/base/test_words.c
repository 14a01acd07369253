/* Lists of words. */
#include "base/words.h"
#include "support/test.h"

static void a_word_matches_only_the_whole_text(void **state) {
    (void)state;
    assert_true(ingot_lists_word("gate up down", "up"));
    assert_false(ingot_lists_word("gate up down", "upper"));
    assert_false(ingot_lists_word("gate up down", "gate up"));
    assert_false(ingot_lists_word("gate up down", ""));
    assert_true(ingot_is_among("upper", 2, "gate up"));
    assert_false(ingot_lists_word(NULL, "up"));
}

static void a_star_stands_for_any_text(void **state) {
    (void)state;
    static const char words[] = "pre* *post <|*|> *.lora_A.* vision.*head.*";
    assert_true(ingot_lists_word(words, "pre"));
    assert_true(ingot_lists_word(words, "a post"));
    assert_true(ingot_lists_word(words, "<||>"));
    assert_false(ingot_lists_word(words, "<|>"));
    assert_true(ingot_lists_word(words, "q.lora_A.lora_A.weight"));
    assert_false(ingot_lists_word(words, "q.lora_A"));
    assert_true(ingot_lists_word(words, "vision.head.head."));
    assert_false(ingot_lists_word(words, "x.vision.head.x"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_word_matches_only_the_whole_text),
                                       cmocka_unit_test(a_star_stands_for_any_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
