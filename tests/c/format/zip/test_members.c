/* ZIP members under orders of reading that the command never makes. Work is counted in bytes read from the archive. */
#include <stdatomic.h>

#include <zlib.h>

#include "base/crc32.h"
#include "base/parallel.h"
#include "format/zip/zip.h"
#include "support/test.h"

/* Larger than a deflate stream's history. */
enum { PIECE_BYTES = 100003, PIECES = 120, MEMBER_BYTES = PIECES * PIECE_BYTES, MEMBERS = 5 };

static uint8_t contents[MEMBER_BYTES], deflated[MEMBER_BYTES / 2];
static size_t deflated_size;
static atomic_size_t bytes_read;

static int make_contents(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t i = 0; i < MEMBER_BYTES; i += 61) contents[i] = (uint8_t)test_random(&seed);
    z_stream zlib = {.next_in = contents, .avail_in = MEMBER_BYTES, .next_out = deflated, .avail_out = sizeof deflated};
    deflateInit2(&zlib, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
    const int result = deflate(&zlib, Z_FINISH);
    deflated_size = zlib.total_out;
    deflateEnd(&zlib);
    return result != Z_STREAM_END;
}

static ingot_status read_counted(void *context, uint64_t offset, void *dst, size_t length, ingot_error *err) {
    (void)err;
    memcpy(dst, (const uint8_t *)context + offset, length);
    bytes_read += length;
    return INGOT_OK;
}

/* They all have the same contents. `crc_error` is added to the CRC that the archive gives. */
static void open_members(bool is_deflated, uint32_t crc_error, ingot_buffer *members[MEMBERS]) {
    const ingot_zip_member member = {.crc32 = (uint32_t)crc32_z(0, contents, MEMBER_BYTES) + crc_error,
                                     .size = MEMBER_BYTES,
                                     .packed_size = is_deflated ? deflated_size : MEMBER_BYTES};
    const ingot_zip_part all = {0, MEMBER_BYTES, true};
    ingot_buffer *file;
    ingot_inflater *inflater;
    assert_ok(ingot_buffer_from_reader(member.packed_size, read_counted, NULL, is_deflated ? deflated : contents, &file,
                                       &err));
    assert_ok(ingot_inflater_create(file, &inflater, &err));
    for (size_t i = 0; i < MEMBERS; i++) {
        assert_ok(is_deflated ? ingot_zip_open_deflated(inflater, &member, i, all, &members[i], &err)
                              : ingot_zip_open_stored(file, &member, all, &members[i], &err));
    }
    ingot_inflater_release(inflater);
    ingot_buffer_release(file);
    bytes_read = 0;
}

static void close_members(ingot_buffer *members[MEMBERS]) {
    for (size_t i = 0; i < MEMBERS; i++) ingot_buffer_release(members[i]);
}

static ingot_status read_piece(const ingot_buffer *member, size_t piece, ingot_error *err) {
    uint8_t bytes[PIECE_BYTES];
    INGOT_TRY(ingot_buffer_read(member, piece * PIECE_BYTES, bytes, PIECE_BYTES, err));
    if (memcmp(bytes, contents + piece * PIECE_BYTES, PIECE_BYTES) == 0) return INGOT_OK;
    return ingot_fail(err, INGOT_ERR_DTYPE_MISMATCH, "piece %zu is wrong", piece);
}

/* Every piece twice, in a scattered order. */
static ingot_status read_scattered(void *member, size_t worker, uint64_t job, ingot_error *err) {
    (void)worker;
    return read_piece(member, job / 2 * 77 % PIECES, err);
}

static void scattered_reads_on_many_threads_are_right_and_checked(void **state) {
    (void)state;
    for (int is_deflated = 0; is_deflated < 2; is_deflated++) {
        ingot_buffer *members[MEMBERS];
        open_members(is_deflated, 0, members);
        assert_ok(ingot_parallel(8, 2 * PIECES, read_scattered, members[0], &err));
        close_members(members);
        open_members(is_deflated, 1, members);
        assert_fails(ingot_parallel(8, 2 * PIECES, read_scattered, members[0], &err), INGOT_ERR_BAD_FILE, "CRC-32");
        close_members(members);
    }
}

static void reads_a_little_out_of_order_inflate_once(void **state) {
    (void)state;
    ingot_buffer *members[MEMBERS];
    open_members(true, 0, members);
    for (size_t i = 0; i < PIECES; i++) assert_ok(read_piece(members[0], i ^ 7, &err));
    assert_int_equal(bytes_read, deflated_size);
    close_members(members);
}

static void reading_backwards_takes_linear_work(void **state) {
    (void)state;
    ingot_buffer *members[MEMBERS];
    open_members(true, 0, members);
    for (size_t i = 0; i < 5 * PIECES; i++) assert_ok(read_piece(members[0], PIECES - 1 - i % PIECES, &err));
    assert_in_range(bytes_read, deflated_size, 4 * deflated_size);
    close_members(members);
}

static void members_that_share_a_stream_take_linear_work(void **state) {
    (void)state;
    ingot_buffer *members[MEMBERS];
    open_members(true, 0, members);
    for (size_t i = 0; i < MEMBERS * PIECES; i++) assert_ok(read_piece(members[i % MEMBERS], i / MEMBERS, &err));
    assert_in_range(bytes_read, MEMBERS * deflated_size, 2 * MEMBERS * deflated_size);
    close_members(members);
}

static void the_crc_matches_zlib_at_every_length_and_alignment(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (size_t length = 0; length < 700; length++) {
        const uint32_t start = (uint32_t)test_random(&seed);
        const uint8_t *bytes = deflated + length % 17;
        assert_int_equal(ingot_crc32(start, bytes, length), crc32_z(start, bytes, length));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_reads_on_many_threads_are_right_and_checked),
        cmocka_unit_test(reads_a_little_out_of_order_inflate_once),
        cmocka_unit_test(reading_backwards_takes_linear_work),
        cmocka_unit_test(members_that_share_a_stream_take_linear_work),
        cmocka_unit_test(the_crc_matches_zlib_at_every_length_and_alignment),
    };
    return cmocka_run_group_tests(tests, make_contents, NULL);
}
