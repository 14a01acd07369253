/* SentencePiece's protobuf, such as tokenizer.model. */
#include <stdio.h>
#include <string.h>

#include "base/endian.h"
#include "base/protobuf.h"
#include "model/tokenizer/parts.h"

enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_ALGORITHM = 3 };
enum { NORMALIZER_CHARACTER_MAP = 2, NORMALIZER_ADDS_PREFIX = 3, NORMALIZER_COLLAPSES_SPACES = 4 };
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

/* The first piece gets the id `id`. */
static ingot_status read_pieces(ingot_vocabulary *v, ingot_protobuf model, uint64_t id, ingot_error *err) {
    while (model.at < model.end) {
        ingot_protobuf_field field;
        INGOT_TRY(ingot_protobuf_next(&model, &field, err));
        if (field.number != MODEL_PIECE || field.type != INGOT_WIRE_BYTES) continue;
        ingot_token token;
        INGOT_TRY(read_piece(field.bytes, &token, err));
        INGOT_TRY(ingot_vocabulary_put(v, id++, token, err));
    }
    return v->end > 0 ? INGOT_OK : ingot_fail(err, INGOT_ERR_BAD_FILE, "it holds no pieces");
}

static ingot_status read_algorithm(ingot_protobuf model, uint64_t *out, ingot_error *err) {
    ingot_protobuf_field trainer = {.type = INGOT_WIRE_BYTES},
                         algorithm = {.type = INGOT_WIRE_VARINT, .value = UNIGRAM};
    INGOT_TRY(ingot_in(NULL, "not a SentencePiece model", find_field(model, MODEL_TRAINER, &trainer, err), err));
    INGOT_TRY(find_field(trainer.bytes, TRAINER_ALGORITHM, &algorithm, err));
    *out = algorithm.value;
    return INGOT_OK;
}

static ingot_status read_normalizer(ingot_tokenizer *t, ingot_protobuf model, ingot_error *err) {
    ingot_protobuf_field normalizer = {.type = INGOT_WIRE_BYTES}, map = {.type = INGOT_WIRE_BYTES},
                         adds_prefix = {.type = INGOT_WIRE_VARINT, .value = 1}, collapses = adds_prefix;
    INGOT_TRY(find_field(model, MODEL_NORMALIZER, &normalizer, err));
    INGOT_TRY(find_field(normalizer.bytes, NORMALIZER_CHARACTER_MAP, &map, err));
    INGOT_TRY(find_field(normalizer.bytes, NORMALIZER_ADDS_PREFIX, &adds_prefix, err));
    INGOT_TRY(find_field(normalizer.bytes, NORMALIZER_COLLAPSES_SPACES, &collapses, err));
    t->prefixes_space = adds_prefix.value != 0;
    t->collapses_spaces = collapses.value != 0;
    if (map.value == 0) return INGOT_OK;
    if (t->algorithm == INGOT_UNIGRAM) {
        ingot_bytes_append(&t->character_map, map.bytes.at, map.value);
    } else {
        ingot_warn(t->notes, NULL,
                   "the tokenizer normalizes text and llama.cpp does not, so some text gets other tokens");
    }
    return ingot_bytes_check(&t->character_map, err);
}

/* XLM-RoBERTa's four special tokens stand in for the first three pieces. */
static ingot_status read_xlm_roberta(ingot_vocabulary *v, ingot_protobuf model, ingot_error *err) {
    static const char *const first[] = {"<s>", "<pad>", "</s>", "<unk>"};
    INGOT_TRY(read_pieces(v, model, 1, err));
    for (size_t id = 0; id < 4 && id < v->end; id++) {
        v->tokens[id] = (ingot_token){first[id], (uint32_t)strlen(first[id]),
                                      .type = id == 3 ? INGOT_TOKEN_UNKNOWN : INGOT_TOKEN_CONTROL};
    }
    return INGOT_OK;
}

/* T5's sentinels follow the pieces, the highest first. */
static ingot_status add_sentinels(ingot_tokenizer *t, ingot_error *err) {
    uint64_t count = 100;
    ingot_json_u64(ingot_setting(t->settings, "extra_ids"), &count);
    while (count-- > 0 && t->vocabulary.end < t->vocabulary.count) {
        char text[48];
        const int length = snprintf(text, sizeof text, "<extra_id_%llu>", (unsigned long long)count);
        const ingot_token token = {text, (uint32_t)length, .type = INGOT_TOKEN_CONTROL};
        INGOT_TRY(ingot_vocabulary_put_copy(&t->vocabulary, t->vocabulary.end, token, err));
    }
    return INGOT_OK;
}

static ingot_status read_model(ingot_tokenizer *t, ingot_protobuf model, ingot_error *err) {
    const bool is_t5 = ingot_tokenizer_class_is(t, "T5"), is_xlm = ingot_tokenizer_class_is(t, "XLMRoberta");
    uint64_t algorithm;
    INGOT_TRY(read_algorithm(model, &algorithm, err));
    /* A class has one algorithm, and applies it to any model. */
    if (algorithm != (is_t5 || is_xlm ? UNIGRAM : BPE)) {
        return ingot_fail(err, INGOT_ERR_UNSUPPORTED,
                          "unsupported tokenizer: it is a %s SentencePiece model, and this family splits text as for "
                          "%s; add the model's " INGOT_TOKENIZER_FILE,
                          algorithm == UNIGRAM ? "unigram"
                          : algorithm == BPE   ? "BPE"
                                               : "word or character",
                          is_t5 || is_xlm ? "unigram" : "BPE");
    }
    t->algorithm = algorithm == BPE ? INGOT_SCORED_BPE : INGOT_UNIGRAM;
    t->adds_bos = algorithm == BPE;
    INGOT_TRY(is_xlm ? read_xlm_roberta(&t->vocabulary, model, err) : read_pieces(&t->vocabulary, model, 0, err));
    if (is_t5) INGOT_TRY(add_sentinels(t, err));
    INGOT_TRY(ingot_vocabulary_index(&t->vocabulary, err));
    return read_normalizer(t, model, err);
}

static ingot_status load(ingot_tokenizer *t, const char *file, ingot_protobuf *out, ingot_error *err) {
    size_t size;
    INGOT_TRY(ingot_load_bytes(t->folder, file, INGOT_JSON_MAX_BYTES, &t->text, &size, err));
    *out = (ingot_protobuf){(const uint8_t *)t->text, (const uint8_t *)t->text + size};
    return INGOT_OK;
}

ingot_status ingot_read_sentencepiece(ingot_tokenizer *t, ingot_error *err) {
    ingot_protobuf model;
    INGOT_TRY(load(t, t->file, &model, err));
    /* Llama 3's file has this name, and is tiktoken's. */
    if (ingot_is_ranks_text(t->text)) return ingot_read_ranks_text(t, (size_t)(model.end - model.at), err);
    return ingot_in_source(t->folder, t->file, read_model(t, model, err), err);
}

ingot_status ingot_read_pieces_beside(ingot_tokenizer *t, ingot_vocabulary *out, ingot_error *err) {
    if (!ingot_source_has(t->folder, INGOT_SENTENCEPIECE_FILE)) return INGOT_OK;
    INGOT_TRY(ingot_vocabulary_create(out, t->vocabulary.count, err));
    ingot_protobuf model;
    uint64_t algorithm = 0;
    ingot_status status = load(t, INGOT_SENTENCEPIECE_FILE, &model, err);
    if (status == INGOT_OK) status = read_algorithm(model, &algorithm, err);
    if (status == INGOT_OK && algorithm == BPE) status = read_pieces(out, model, 0, err);
    if (status != INGOT_OK) ingot_vocabulary_free(out);
    /* What the file holds does not matter to transformers, but the output must not depend on a passing fault. */
    return status == INGOT_ERR_NO_MEMORY || status == INGOT_ERR_IO ? status : INGOT_OK;
}
