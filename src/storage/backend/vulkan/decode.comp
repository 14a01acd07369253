// Decodes a window of blocks to F32, four values to an invocation. src/codec/scalar gives each layout and formula.
//
// A device may round toward zero, flush subnormals, and treat infinities, NaNs and the sign of zero as it likes. So
// floats are handled as bits here, and the only float operation is converting an integer that fits exactly.
#version 450

layout(local_size_x = 128) in;

layout(constant_id = 0) const uint DTYPE = 0;
layout(constant_id = 1) const uint BLOCK_BYTES = 1;
layout(constant_id = 2) const uint BLOCK_VALUES = 1;

layout(binding = 0) readonly restrict buffer Blocks { uint words[]; };
layout(binding = 1) writeonly restrict buffer Values { uvec4 values[]; };
layout(push_constant) uniform Window { uint first_byte, count; };

const uint F16 = 1, BF16 = 2, Q4_0 = 22, Q8_0 = 26, Q4_K = 30, Q6_K = 32; // As in ingot_dtype.
const uint SIGN = 0x80000000u, INFINITY = 0x7F800000u, NAN = 0x7FC00000u, FRACTION = 0x007FFFFFu;

// Fields at any alignment. None of these touches a word that holds no part of the field.
uint u8_at(uint at) { return words[at / 4] >> at % 4 * 8 & 0xFF; }

uint u16_at(uint at) {
    const uint low = words[at / 4] >> at % 4 * 8;
    return (at % 4 == 3 ? low | words[at / 4 + 1] << 8 : low) & 0xFFFF;
}

uvec4 four_bytes_at(uint at) {
    const uint shift = at % 4 * 8;
    uint word = words[at / 4] >> shift;
    if (shift != 0) word |= words[at / 4 + 1] << 32 - shift;
    return uvec4(word) >> uvec4(0, 8, 16, 24) & 0xFF;
}

// (d * scale) * code, for an F16 d. In these formats the product has at most 23 bits, so nothing is rounded.
uint product(uint d, int scale, int code) {
    const uint sign_bit = (d << 16 ^ uint(scale ^ code)) & SIGN, factor = uint(abs(scale * code));
    const uint exponent = d >> 10 & 31, fraction = d & 0x3FF;
    if (exponent == 31) return fraction != 0 || factor == 0 ? NAN : sign_bit | INFINITY;
    const uint whole = (exponent == 0 ? fraction : fraction | 0x400) * factor;
    return whole == 0 ? sign_bit : sign_bit | floatBitsToUint(float(whole)) + (max(exponent, 1u) - 25 << 23);
}

uvec4 products(uint d, int scale, ivec4 codes) {
    return uvec4(product(d, scale, codes.x), product(d, scale, codes.y), product(d, scale, codes.z),
                 product(d, scale, codes.w));
}

// a + b, to nearest with ties to even. Products are multiples of 2^-24, so no operand or result is subnormal.
uint sum(uint a, uint b) {
    const uint larger = max(a & ~SIGN, b & ~SIGN), smaller = min(a & ~SIGN, b & ~SIGN);
    const uint sign_bit = ((a & ~SIGN) == larger ? a : b) & SIGN;
    const bool subtracts = ((a ^ b) & SIGN) != 0;
    if (larger > INFINITY || (smaller == INFINITY && subtracts)) return NAN;
    if (larger == smaller && subtracts) return 0;
    if (larger == INFINITY || smaller == 0) return sign_bit | larger;

    // The significands have six more bits below them. The last of those records whether any were shifted out.
    const uint shift = min((larger >> 23) - (smaller >> 23), 31u);
    const uint high = (larger & FRACTION | FRACTION + 1) << 6, low = (smaller & FRACTION | FRACTION + 1) << 6;
    const uint aligned = low >> shift | uint(low >> shift << shift != low);
    const uint total = subtracts ? high - aligned : high + aligned;
    const uint top = uint(findMSB(total)), normal = total << 30 - top;
    const uint significand = normal + 0x3F + (normal >> 7 & 1) >> 7;
    return sign_bit | ((larger >> 23) + top - 30 << 23) + significand; // Its leading bit adds one to the exponent.
}

// An F16 NaN is made quiet and keeps its payload.
uint widened(uint bits) {
    if (DTYPE == BF16) return bits << 16;
    return (bits & 0x7FFF) > 0x7C00 ? bits << 16 & SIGN | NAN | (bits & 0x3FF) << 13 : product(bits, 1, 1);
}

uvec4 halves(uint at, uint available) {
    uvec4 four = uvec4(0);
    for (uint k = 0; k < 4; k++) {
        if (k < available) four[k] = widened(u16_at(at + 2 * k));
    }
    return four;
}

uvec4 q8_0(uint block, uint i) { return products(u16_at(block), 1, ivec4(four_bytes_at(block + 2 + i)) << 24 >> 24); }

uvec4 q4_0(uint block, uint i) {
    return products(u16_at(block), 1, ivec4(four_bytes_at(block + 2 + i % 16) >> i / 16 * 4 & 15) - 8);
}

uvec4 q4_k(uint block, uint i) {
    const uint group = i / 32, at = block + 4 + group % 4;
    const uint first = u8_at(at), second = u8_at(at + 4), third = u8_at(at + 8);
    const uint scale = group < 4 ? first & 63 : third & 15 | first >> 6 << 4;
    const uint offset = group < 4 ? second & 63 : third >> 4 | second >> 6 << 4;
    const uvec4 codes = four_bytes_at(block + 16 + i / 64 * 32 + i % 32) >> group % 2 * 4 & 15;
    const uvec4 scaled = products(u16_at(block), int(scale), ivec4(codes));
    const uint lowering = product(u16_at(block + 2), int(offset), 1) ^ SIGN;
    return uvec4(sum(scaled.x, lowering), sum(scaled.y, lowering), sum(scaled.z, lowering), sum(scaled.w, lowering));
}

uvec4 q6_k(uint block, uint i) {
    const uvec4 low = four_bytes_at(block + i / 128 * 64 + i % 64) >> i / 64 % 2 * 4 & 15;
    const uvec4 top = four_bytes_at(block + 128 + i / 128 * 32 + i % 32) >> i / 32 % 4 * 2 & 3;
    const int scale = int(u8_at(block + 192 + i / 16)) << 24 >> 24;
    return products(u16_at(block + 208), scale, ivec4(low | top << 4) - 32);
}

void main() {
    const uint place = gl_GlobalInvocationID.x, first = 4 * place;
    if (first >= count) return;
    const uint block = first_byte + first / BLOCK_VALUES * BLOCK_BYTES, i = first % BLOCK_VALUES;
    if (DTYPE == F16 || DTYPE == BF16) values[place] = halves(block, count - first);
    if (DTYPE == Q8_0) values[place] = q8_0(block, i);
    if (DTYPE == Q4_0) values[place] = q4_0(block, i);
    if (DTYPE == Q4_K) values[place] = q4_k(block, i);
    if (DTYPE == Q6_K) values[place] = q6_k(block, i);
}
