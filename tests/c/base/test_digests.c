/* SHA-256 and base64 against the vectors of FIPS 180 and RFC 4648, and the joining of CRCs. */
#include "base/base64.h"
#include "base/crc32.h"
#include "base/sha256.h"
#include "support/test.h"

static void assert_hash(const char *piece, size_t times, const char *wanted) {
    char hex[INGOT_SHA256_HEX_LENGTH + 1];
    ingot_sha256 hash;
    ingot_sha256_start(&hash);
    while (times-- > 0) ingot_sha256_add(&hash, piece, strlen(piece));
    ingot_sha256_finish(&hash, hex);
    assert_string_equal(hex, wanted);
}

static void sha256_gives_the_standard_digests(void **state) {
    (void)state;
    assert_hash("", 1, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    assert_hash("abc", 1, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_hash("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1,
                "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    char many[201] = "";
    assert_hash(memset(many, 'a', 200), 5000, "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

static void portable_sha256_agrees(void **state) {
    (void)state;
    uint64_t seed = 1, words[40];
    for (size_t i = 0; i < 40; i++) words[i] = test_random(&seed);
    ingot_sha256 chosen, portable;
    ingot_sha256_start(&chosen);
    ingot_sha256_start(&portable);
    ingot_sha256_add(&chosen, words, sizeof words);
    ingot_sha256_portable_blocks(portable.state, (const uint8_t *)words, sizeof words / INGOT_SHA256_BLOCK);
    assert_memory_equal(chosen.state, portable.state, sizeof chosen.state);
}

static void base64_goes_both_ways_and_refuses_the_rest(void **state) {
    (void)state;
    const char *const texts[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    ingot_bytes out = {0};
    for (size_t size = 0; size <= 6; size++, out.size = 0) {
        ingot_base64_encode("foobar", size, &out);
        assert_string_equal((char *)out.data, texts[size]);
        out.size = 0;
        assert_true(ingot_base64_decode(texts[size], strlen(texts[size]), &out));
        assert_true(out.size == size && memcmp(out.data, "foobar", size) == 0);
    }
    for (const char *const *bad = (const char *const[]){"Zg", "Zg=", "Zh==", "Zg===", "A===", "Zg==Zg==", "Z-8=", 0};
         *bad; bad++)
        assert_false(ingot_base64_decode(*bad, strlen(*bad), &out));
    assert_true(ingot_base64_decode("+/\r\n8 =", 7, &out));
    assert_string_equal((char *)out.data, "\xFB\xFF");
    ingot_bytes_free(&out);
}

/* Appending 2^32 - 1 zero bytes multiplies a remainder by 1, as the polynomial is primitive. */
static void crcs_join_past_32_bits(void **state) {
    (void)state;
    assert_int_equal(ingot_crc32_join(0x12345678, 9, 3 * (uint64_t)UINT32_MAX + 5), ingot_crc32_join(0x12345678, 9, 5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha256_gives_the_standard_digests),
        cmocka_unit_test(portable_sha256_agrees),
        cmocka_unit_test(base64_goes_both_ways_and_refuses_the_rest),
        cmocka_unit_test(crcs_join_past_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
