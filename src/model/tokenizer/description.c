#include "model/tokenizer/description.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/json_writer.h"
#include "base/text.h"

#define MARK "\"" INGOT_SPACE_MARK "\""
#define MARK_SPACES "{\"type\": \"Replace\", \"pattern\": {\"String\": \" \"}, \"content\": " MARK "}"
#define METASPACE(split) \
    "{\"type\": \"Metaspace\", \"replacement\": " MARK ", \"prepend_scheme\": \"%s\", \"split\": " split "}"
#define BYTE_LEVEL(regex) \
    "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"trim_offsets\": false, \"use_regex\": " regex "}"

static const char *flag(bool value) { return value ? "true" : "false"; }

static void write_token(const ingot_llama_tokenizer *t, size_t id, ingot_bytes *out) {
    ingot_json_write_text(out, t->vocabulary.tokens[id].text, t->vocabulary.tokens[id].length);
}

/* Starts a line of a list, whose first item `*count` tells. */
static void next_item(size_t *count, ingot_bytes *out) {
    ingot_bytes_text(out, (*count)++ > 0 ? ",\n      " : "\n      ");
}

static bool prefixes_space(const ingot_llama_tokenizer *t) {
    return t->algorithm != INGOT_MARKED_BPE &&
           ingot_metadata_flag_or(t->metadata, INGOT_TOKENIZER_KEY("add_space_prefix"),
                                  t->algorithm == INGOT_SCORED_BPE);
}

/* That of a Metaspace step, or NULL if any space before a text comes from the normalizer. */
static const char *prepend_scheme(const ingot_llama_tokenizer *t) {
    const ingot_value scheme = ingot_value_or_none(t->metadata, INGOT_PREPEND_SCHEME_KEY);
    return !prefixes_space(t)                           ? NULL
           : ingot_value_equals_text(&scheme, "first")  ? "first"
           : ingot_value_equals_text(&scheme, "always") ? "always"
                                                        : NULL;
}

static void write_added_tokens(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    const bool is_phi3 = ingot_is_named_phi3(t->metadata);
    const bool only_marks = t->algorithm == INGOT_SCORED_BPE && (!prefixes_space(t) || prepend_scheme(t));
    ingot_bytes_text(out, "  \"added_tokens\": [");
    for (size_t id = 0, count = 0; id < t->vocabulary.end; id++) {
        const ingot_token *token = &t->vocabulary.tokens[id];
        const bool is_special = token->type == INGOT_TOKEN_CONTROL || token->type == INGOT_TOKEN_UNKNOWN;
        if (token->length == 0 || (!is_special && token->type != INGOT_TOKEN_USER_DEFINED)) continue;
        /* Such a token must be looked for once the text's spaces are marked. */
        const bool is_normalized =
            !is_special && only_marks &&
            ingot_find_text(token->text, token->length, INGOT_SPACE_MARK, strlen(INGOT_SPACE_MARK));
        next_item(&count, out);
        ingot_bytes_printf(out, "{\"id\": %zu, \"content\": ", id);
        write_token(t, id, out);
        ingot_bytes_printf(
            out, ", \"single_word\": false, \"lstrip\": false, \"rstrip\": %s, \"normalized\": %s, \"special\": %s}",
            flag(is_phi3 && ingot_phi3_strips_after(token)), flag(is_normalized), flag(is_special));
    }
    ingot_bytes_text(out, "],\n");
}

static void write_pre_step(const ingot_pre_step *step, ingot_bytes *out) {
    switch (step->kind) {
    case INGOT_STEP_SPLIT:
        ingot_bytes_text(out, "{\"type\": \"Split\", \"pattern\": {\"Regex\": ");
        ingot_json_write_string(out, step->pattern);
        ingot_bytes_text(out, "}, \"behavior\": \"Isolated\", \"invert\": false}");
        break;
    case INGOT_STEP_DIGIT:
    case INGOT_STEP_NUMBER:
        ingot_bytes_printf(out, "{\"type\": \"Digits\", \"individual_digits\": %s}",
                           flag(step->kind == INGOT_STEP_DIGIT));
        break;
    case INGOT_STEP_PUNCTUATION:
        ingot_bytes_text(out, "{\"type\": \"Punctuation\", \"behavior\": \"Contiguous\"}");
        break;
    case INGOT_STEP_GPT2: ingot_bytes_text(out, BYTE_LEVEL("true")); break;
    case INGOT_STEP_BYTES: ingot_bytes_text(out, BYTE_LEVEL("false")); break;
    case INGOT_STEP_END: break;
    }
}

static void write_byte_level_steps(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    ingot_bytes_printf(out, "  \"normalizer\": %s,\n  \"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": [",
                       ingot_normalizes_to_nfc(t->metadata) ? "{\"type\": \"NFC\"}" : "null");
    for (size_t count = 0; t->rule->steps[count].kind != INGOT_STEP_END;) {
        next_item(&count, out);
        write_pre_step(&t->rule->steps[count - 1], out);
    }
    ingot_bytes_text(out, "]},\n  \"decoder\": " BYTE_LEVEL("true") ",\n");
}

static void write_marked_steps(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    const char *scheme = prepend_scheme(t);
    ingot_bytes_printf(out, "  \"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [%s" MARK_SPACES "]},\n",
                       prefixes_space(t) && !scheme ? "{\"type\": \"Prepend\", \"prepend\": " MARK "}, " : "");
    if (scheme) ingot_bytes_printf(out, "  \"pre_tokenizer\": " METASPACE("false") ",\n", scheme);
    ingot_bytes_printf(out,
                       "  \"decoder\": {\"type\": \"Sequence\", \"decoders\": [\n"
                       "      {\"type\": \"Replace\", \"pattern\": {\"String\": " MARK "}, \"content\": \" \"},\n"
                       "      {\"type\": \"ByteFallback\"}, {\"type\": \"Fuse\"}%s]},\n",
                       prefixes_space(t) ? ", {\"type\": \"Strip\", \"content\": \" \", \"start\": 1, \"stop\": 0}"
                                         : "");
}

static void write_unigram_steps(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    const ingot_value map = ingot_value_or_none(t->metadata, INGOT_TOKENIZER_KEY("precompiled_charsmap"));
    if (ingot_is_character_map(&map)) {
        ingot_bytes_text(out, "  \"normalizer\": {\"type\": \"Precompiled\", \"precompiled_charsmap\": \"");
        ingot_base64_encode(map.as.array.items, map.as.array.count, out);
        ingot_bytes_text(out, "\"},\n");
    }
    const bool collapses = ingot_metadata_flag_or(t->metadata, INGOT_TOKENIZER_KEY("remove_extra_whitespaces"), false);
    const char *scheme = prefixes_space(t) ? "always" : "never";
    ingot_bytes_printf(out,
                       "  \"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": [%s" METASPACE(
                           "true") "]},\n  \"decoder\": " METASPACE("true") ",\n",
                       collapses ? "{\"type\": \"WhitespaceSplit\"}, " : "", scheme, scheme);
}

static void write_wordpiece_steps(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    (void)t;
    ingot_bytes_text(
        out, "  \"normalizer\": {\"type\": \"BertNormalizer\", \"clean_text\": true, \"handle_chinese_chars\": true, "
             "\"strip_accents\": null, \"lowercase\": true},\n"
             "  \"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"},\n"
             "  \"decoder\": {\"type\": \"WordPiece\", \"prefix\": \"##\", \"cleanup\": true},\n");
}

static void write_piece(const ingot_llama_tokenizer *t, size_t special, int type, const char *after, ingot_bytes *out) {
    ingot_bytes_text(out, "{\"SpecialToken\": {\"id\": ");
    write_token(t, t->ids[special], out);
    ingot_bytes_printf(out, ", \"type_id\": %d}}%s", type, after);
}

/* The second text of a pair follows a separator where the keys have one, and is otherwise wrapped as the first. */
static void write_wrapped(const ingot_llama_tokenizer *t, bool is_second, ingot_bytes *out) {
    const bool has_separator = t->adds[INGOT_EOS] && t->ids[INGOT_SEPARATOR] == t->ids[INGOT_EOS];
    const int type = is_second && t->algorithm == INGOT_WORDPIECE;
    if (is_second && has_separator) {
        if (!type && ingot_metadata_flag_or(t->metadata, INGOT_TOKENIZER_KEY("add_sep_token"), false))
            write_piece(t, INGOT_EOS, type, ", ", out);
    } else if (t->adds[INGOT_BOS]) {
        write_piece(t, INGOT_BOS, type, ", ", out);
    }
    ingot_bytes_printf(out, "{\"Sequence\": {\"id\": \"%c\", \"type_id\": %d}}%s", is_second ? 'B' : 'A', type,
                       t->adds[INGOT_EOS] ? ", " : "");
    if (t->adds[INGOT_EOS]) write_piece(t, INGOT_EOS, type, "", out);
}

static void write_post_processor(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    ingot_bytes_text(out, "  \"post_processor\": {\"type\": \"TemplateProcessing\",\n    \"single\": [");
    write_wrapped(t, false, out);
    ingot_bytes_text(out, "],\n    \"pair\": [");
    write_wrapped(t, false, out);
    ingot_bytes_text(out, ", ");
    write_wrapped(t, true, out);
    ingot_bytes_text(out, "],\n    \"special_tokens\": {");
    for (size_t edge = 0, count = 0; edge < 2; edge++) {
        const size_t id = t->ids[edge];
        if (!t->adds[edge] || (count > 0 && id == t->ids[INGOT_BOS])) continue;
        next_item(&count, out);
        write_token(t, id, out);
        ingot_bytes_text(out, ": {\"id\": ");
        write_token(t, id, out);
        ingot_bytes_printf(out, ", \"ids\": [%zu], \"tokens\": [", id);
        write_token(t, id, out);
        ingot_bytes_text(out, "]}");
    }
    ingot_bytes_text(out, "}},\n");
}

/* Added tokens are among them, since only that holds each to its id. */
static void write_ids(const ingot_llama_tokenizer *t, ingot_bytes *out) {
    if (t->ids[INGOT_UNKNOWN] != INGOT_NO_INDEX && t->algorithm != INGOT_BYTE_LEVEL_BPE) {
        ingot_bytes_text(out, " \"unk_token\": ");
        write_token(t, t->ids[INGOT_UNKNOWN], out);
        ingot_bytes_text(out, ",");
    }
    ingot_bytes_text(out, "\n    \"vocab\": {");
    for (size_t id = 0, count = 0; id < t->vocabulary.end; id++) {
        if (!t->vocabulary.tokens[id].text) continue;
        next_item(&count, out);
        write_token(t, id, out);
        ingot_bytes_printf(out, ": %zu", id);
    }
    ingot_bytes_text(out, "}");
}

static void write_merge(const ingot_llama_tokenizer *t, size_t left, size_t right, size_t *count, ingot_bytes *out) {
    next_item(count, out);
    ingot_bytes_text(out, "[");
    write_token(t, left, out);
    ingot_bytes_text(out, ", ");
    write_token(t, right, out);
    ingot_bytes_text(out, "]");
}

/* transformers refuses a merge of, or into, what is no token. */
static ingot_status write_listed_merges(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    const ingot_vocabulary *v = &t->vocabulary;
    ingot_value merges = ingot_value_or_none(t->metadata, INGOT_TOKENIZER_KEY("merges")), merge;
    ingot_bytes joined = {0};
    for (size_t count = 0; ingot_value_next(&merges, &merge) && merge.type == INGOT_VALUE_STRING;) {
        const char *text = merge.as.string.data,
                   *space = merge.as.string.length ? memchr(text + 1, ' ', merge.as.string.length - 1) : NULL;
        if (!space) continue;
        const size_t first = (size_t)(space - text), second = merge.as.string.length - first - 1;
        joined.size = 0;
        ingot_bytes_append(&joined, text, first);
        ingot_bytes_append(&joined, space + 1, second);
        const size_t left = ingot_vocabulary_find(v, text, first), right = ingot_vocabulary_find(v, space + 1, second);
        if (left != INGOT_NO_INDEX && right != INGOT_NO_INDEX &&
            ingot_vocabulary_find(v, (char *)joined.data, joined.size) != INGOT_NO_INDEX)
            write_merge(t, left, right, &count, out);
    }
    const ingot_status status = ingot_bytes_check(&joined, err);
    ingot_bytes_free(&joined);
    return status;
}

static ingot_status write_derived_merges(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    ingot_cut *cuts;
    size_t count;
    const ingot_status status = ingot_vocabulary_cuts(&t->vocabulary, &cuts, &count, err);
    for (size_t i = 0; i < count;) write_merge(t, cuts[i].left, cuts[i].right, &i, out);
    free(cuts);
    return status;
}

static ingot_status write_bpe(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    ingot_bytes_printf(out, "\"BPE\", \"byte_fallback\": %s, \"fuse_unk\": %s, \"ignore_merges\": %s,", flag(!t->rule),
                       flag(!t->rule), flag(t->rule && t->rule->ignores_merges));
    write_ids(t, out);
    ingot_bytes_text(out, ",\n    \"merges\": [");
    INGOT_TRY((t->algorithm == INGOT_SCORED_BPE ? write_derived_merges : write_listed_merges)(t, out, err));
    ingot_bytes_text(out, "]");
    return INGOT_OK;
}

static ingot_status write_unigram(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    ingot_bytes_text(out, "\"Unigram\",");
    if (t->ids[INGOT_UNKNOWN] != INGOT_NO_INDEX) ingot_bytes_printf(out, " \"unk_id\": %zu,", t->ids[INGOT_UNKNOWN]);
    ingot_bytes_text(out, "\n    \"vocab\": [");
    for (size_t id = 0; id < t->vocabulary.end;) {
        const ingot_token *token = &t->vocabulary.tokens[id];
        next_item(&id, out);
        ingot_bytes_text(out, "[");
        ingot_json_write_text(out, token->text, token->length);
        ingot_bytes_text(out, ", ");
        /* The lowest score sets that of an unknown character. */
        ingot_json_write_float(out, token->type == INGOT_TOKEN_NORMAL ? token->score : 0, false);
        ingot_bytes_text(out, "]");
    }
    ingot_bytes_text(out, "]");
    return ingot_bytes_check(out, err);
}

static ingot_status write_wordpiece(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    ingot_bytes_text(out, "\"WordPiece\", \"continuing_subword_prefix\": \"##\", \"max_input_chars_per_word\": 100,");
    write_ids(t, out);
    return ingot_bytes_check(out, err);
}

static const struct {
    void (*write_steps)(const ingot_llama_tokenizer *t, ingot_bytes *out);
    ingot_status (*write_model)(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err);
} writers[INGOT_ALGORITHM_COUNT] = {
    [INGOT_BYTE_LEVEL_BPE] = {write_byte_level_steps, write_bpe},
    [INGOT_SCORED_BPE] = {write_marked_steps, write_bpe},
    [INGOT_MARKED_BPE] = {write_marked_steps, write_bpe},
    [INGOT_UNIGRAM] = {write_unigram_steps, write_unigram},
    [INGOT_WORDPIECE] = {write_wordpiece_steps, write_wordpiece},
};

ingot_status ingot_write_description(const ingot_llama_tokenizer *t, ingot_bytes *out, ingot_error *err) {
    ingot_bytes_text(out, "{\n  \"version\": \"1.0\",\n");
    write_added_tokens(t, out);
    writers[t->algorithm].write_steps(t, out);
    write_post_processor(t, out);
    ingot_bytes_text(out, "  \"model\": {\"type\": ");
    INGOT_TRY(writers[t->algorithm].write_model(t, out, err));
    ingot_bytes_text(out, "}\n}\n");
    return ingot_bytes_check(out, err);
}
