/* tokenizer.model: SentencePiece's protobuf. */
#include "base/endian.h"
#include "base/protobuf.h"
#include "model/tokenizer/parts.h"

enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_ALGORITHM = 3 };
enum { NORMALIZER_CHARACTER_MAP = 2, NORMALIZER_ADDS_PREFIX = 3 };
enum { UNIGRAM = 1, BPE = 2 };

/* Replaces `*out` with the message's last field of that number and type, if it has one. */
static ingot_status find_field(ingot_protobuf message, uint32_t number, ingot_protobuf_field *out, ingot_error *err) {
    while (message.at < message.end) {
        ingot_protobuf_field field;
        INGOT_TRY(ingot_protobuf_next(&message, &field, err));
        if (field.number == number && field.type == out->type) *out = field;
    }
    return INGOT_OK;
}

static ingot_status read_piece(ingot_protobuf piece, ingot_token *out, ingot_error *err) {
    ingot_protobuf_field text = {.type = INGOT_WIRE_BYTES}, score = {.type = INGOT_WIRE_FIXED32},
                         type = {.type = INGOT_WIRE_VARINT, .value = INGOT_TOKEN_NORMAL};
    INGOT_TRY(find_field(piece, PIECE_TEXT, &text, err));
    INGOT_TRY(find_field(piece, PIECE_SCORE, &score, err));
    INGOT_TRY(find_field(piece, PIECE_TYPE, &type, err));
    if (text.value == 0 || type.value < INGOT_TOKEN_NORMAL || type.value > INGOT_TOKEN_BYTE)
        return ingot_fail(err, INGOT_ERR_BAD_FILE, "a piece has no text, or an unknown type");
    *out = (ingot_token){.text = (const char *)text.bytes.at,
                         .length = (uint32_t)text.value,
                         .score = ingot_f32_of_bits((uint32_t)score.value),
                         .type = (ingot_token_type)type.value};
    return INGOT_OK;
}

static ingot_status read_pieces(ingot_tokenizer *t, ingot_protobuf model, ingot_error *err) {
    for (uint64_t id = 0; model.at < model.end;) {
        ingot_protobuf_field field;
        INGOT_TRY(ingot_protobuf_next(&model, &field, err));
        if (field.number != MODEL_PIECE || field.type != INGOT_WIRE_BYTES) continue;
        ingot_token token;
        INGOT_TRY(read_piece(field.bytes, &token, err));
        INGOT_TRY(ingot_tokenizer_put(t, id++, token, err));
    }
    return t->tokens[0].text ? INGOT_OK : ingot_fail(err, INGOT_ERR_BAD_FILE, "it holds no pieces");
}

static ingot_status check_algorithm(ingot_protobuf model, ingot_error *err) {
    ingot_protobuf_field trainer = {.type = INGOT_WIRE_BYTES},
                         algorithm = {.type = INGOT_WIRE_VARINT, .value = UNIGRAM};
    INGOT_TRY(ingot_in(NULL, "not a SentencePiece model", find_field(model, MODEL_TRAINER, &trainer, err), err));
    INGOT_TRY(find_field(trainer.bytes, TRAINER_ALGORITHM, &algorithm, err));
    if (algorithm.value == BPE) return INGOT_OK;
    return ingot_fail(
        err, INGOT_ERR_UNSUPPORTED,
        "unsupported tokenizer: it is a %s SentencePiece model, and llama.cpp would split text as for BPE",
        algorithm.value == UNIGRAM ? "unigram" : "word or character");
}

static ingot_status read_normalizer(ingot_tokenizer *t, ingot_protobuf model, ingot_error *err) {
    ingot_protobuf_field normalizer = {.type = INGOT_WIRE_BYTES}, map = {.type = INGOT_WIRE_BYTES},
                         adds_prefix = {.type = INGOT_WIRE_VARINT, .value = 1};
    INGOT_TRY(find_field(model, MODEL_NORMALIZER, &normalizer, err));
    INGOT_TRY(find_field(normalizer.bytes, NORMALIZER_CHARACTER_MAP, &map, err));
    INGOT_TRY(find_field(normalizer.bytes, NORMALIZER_ADDS_PREFIX, &adds_prefix, err));
    t->lacks_space_prefix = adds_prefix.value == 0;
    if (map.value > 0)
        ingot_warn(t->notes, NULL,
                   "the tokenizer normalizes text and llama.cpp does not, so some text gets other tokens");
    return INGOT_OK;
}

ingot_status ingot_tokenizer_read_sentencepiece(ingot_tokenizer *t, ingot_error *err) {
    enum { LARGEST_FILE = 1 << 28 };
    size_t size;
    INGOT_TRY(ingot_load_bytes(t->folder, INGOT_SENTENCEPIECE_FILE, LARGEST_FILE, &t->sentencepiece, &size, err));
    const ingot_protobuf model = {(const uint8_t *)t->sentencepiece, (const uint8_t *)t->sentencepiece + size};
    ingot_status status = check_algorithm(model, err);
    if (status == INGOT_OK) status = read_pieces(t, model, err);
    if (status == INGOT_OK) status = read_normalizer(t, model, err);
    return ingot_in_source(t->folder, INGOT_SENTENCEPIECE_FILE, status, err);
}
