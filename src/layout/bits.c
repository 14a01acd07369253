#include "layout/bits.h"

#include "base/checked.h"
#include "base/endian.h"

void ingot_bits_copy(const uint8_t *src, uint64_t from, uint8_t *dst, uint64_t to, uint64_t count) {
    const unsigned head = (unsigned)ingot_min(-to % 8, count);
    if (head > 0) ingot_bits_set(dst, to, head, ingot_bits_get(src, from, head));
    from += head;
    to += head;
    count -= head;

    const uint8_t *in = src + from / 8;
    uint8_t *out = dst + to / 8;
    const unsigned shift = (unsigned)(from % 8);
    const size_t bytes = count / 8;
    if (shift == 0) {
        memcpy(out, in, bytes);
    } else {
        size_t i = 0;
        for (; i + 8 <= bytes; i += 8) {
            ingot_store_u64(out + i, ingot_load_u64(in + i) >> shift | (uint64_t)in[i + 8] << (64 - shift));
        }
        for (; i < bytes; i++) out[i] = (uint8_t)(in[i] >> shift | in[i + 1] << (8 - shift));
    }
    const unsigned tail = (unsigned)(count % 8);
    if (tail > 0) ingot_bits_set(out + bytes, 0, tail, ingot_bits_get(in + bytes, shift, tail));
}
