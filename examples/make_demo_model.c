/* Makes a small Llama as a Hugging Face folder, with a configuration, a tokenizer and weights:
 *
 *     make_demo_model FOLDER/
 *
 * It is not trained. Its weights are noise, but for one large value for each token, which makes it say one sentence. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/convert.h>

enum { WIDTH = 256, HIDDEN = 768, HEADS = 4, LAYERS = 2 };

#define END "<|endoftext|>"

/* No piece may come twice, since each alone decides the next. */
static const char *const sentence[] = {" ingot", " made", " this", " little", " model", ",", " and",
                                       " llama", ".",     "cpp",   " runs",   " it",    "!", END};
enum { PIECES = sizeof sentence / sizeof *sentence, BYTES = 256, LONGEST_TOKEN = 15 };

/* ---- The tokenizer: byte-level BPE, whose merges spell the pieces from left to right */

/* A token's id is its place here. The bytes come first, and END last. */
static struct {
    const char *text;
    size_t length;
} tokens[BYTES + PIECES * LONGEST_TOKEN];
static size_t token_count = BYTES;

/* It is added if it is new. */
static size_t token_for(const char *text, size_t length) {
    if (length == 1) return (unsigned char)*text;
    size_t id = BYTES;
    while (id < token_count && (tokens[id].length != length || memcmp(tokens[id].text, text, length) != 0)) id++;
    tokens[id].text = text;
    tokens[id].length = length;
    token_count += id == token_count;
    return id;
}

static void make_tokens(void) {
    for (size_t i = 0; i + 1 < PIECES; i++) {
        for (size_t length = 2; length <= strlen(sentence[i]); length++) token_for(sentence[i], length);
    }
    token_for(END, strlen(END));
}

/* Byte-level BPE writes the bytes that are not visible as the characters from U+0100 on. */
static void print_byte(FILE *file, unsigned byte) {
    const unsigned moved = byte <= ' ' ? byte : byte == 0xAD ? 67 : byte - 0x7F + 33;
    const bool is_visible = byte > ' ' && byte != 0xAD && (byte < 0x7F || byte > 0xA0);
    fprintf(file, "\\u%04x", is_visible ? byte : 0x100 + moved);
}

/* A merge is its token with a space before the last byte. */
static void print_token(FILE *file, size_t id, bool as_merge) {
    fputc('"', file);
    if (id < BYTES) print_byte(file, (unsigned)id);
    for (size_t i = 0; i < tokens[id].length; i++) {
        if (as_merge && i + 1 == tokens[id].length) fputc(' ', file);
        print_byte(file, (unsigned char)tokens[id].text[i]);
    }
    fputc('"', file);
}

static void print_tokenizer(FILE *file) {
    const char *const byte_level =
        "{\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"trim_offsets\": true, \"use_regex\": true}";
    const size_t end = token_count - 1;
    fprintf(file,
            "{\"added_tokens\": [{\"id\": %zu, \"content\": \"" END "\", \"special\": true, \"normalized\": false,\n"
            "                   \"single_word\": false, \"lstrip\": false, \"rstrip\": false}],\n"
            " \"pre_tokenizer\": %s,\n"
            " \"decoder\": %s,\n"
            " \"model\": {\"type\": \"BPE\", \"vocab\": {",
            end, byte_level, byte_level);
    for (size_t id = 0; id < end; id++) {
        fputs(id == 0 ? "\n  " : ",\n  ", file);
        print_token(file, id, false);
        fprintf(file, ": %zu", id);
    }
    fputs("}, \"merges\": [", file);
    for (size_t id = BYTES; id < end; id++) {
        fputs(id == BYTES ? "\n  " : ",\n  ", file);
        print_token(file, id, true);
    }
    fputs("]}}\n", file);
}

static void print_config(FILE *file) {
    fprintf(file,
            "{\"architectures\": [\"LlamaForCausalLM\"], \"model_type\": \"llama\", \"max_position_embeddings\": 512,\n"
            " \"hidden_size\": %d, \"intermediate_size\": %d, \"num_attention_heads\": %d, \"num_hidden_layers\": %d,\n"
            " \"vocab_size\": %zu, \"bos_token_id\": %zu, \"eos_token_id\": %zu}\n",
            WIDTH, HIDDEN, HEADS, LAYERS, token_count, token_count - 1, token_count - 1);
}

static bool write_file(const char *folder, const char *name, void (*print)(FILE *)) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    if (file) print(file);
    if (file && fclose(file) == 0) return true;
    perror(path);
    return false;
}

/* ---- The weights */

typedef float value_at(size_t row, size_t column);

static float one(size_t row, size_t column) {
    (void)row, (void)column;
    return 1;
}

/* Bell-shaped, and too small to drown the large values. */
static float noise(size_t row, size_t column) {
    (void)row, (void)column;
    static uint64_t state = 1;
    float sum = 0;
    for (int i = 0; i < 4; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        sum += (float)(state >> 40) / (1 << 24) - 0.5F;
    }
    return 0.01F * sum;
}

/* PIECES for a token that is not in the sentence. */
static size_t place_of(size_t token) {
    size_t i = 0;
    while (i < PIECES && token_for(sentence[i], strlen(sentence[i])) != token) i++;
    return i;
}

/* A piece marks the column of the next one, and any other token that of the first. */
static float embedding(size_t token, size_t column) {
    const size_t next = place_of(token) + 1;
    return column == (next < PIECES ? next : 0) ? 1 : noise(token, column);
}

/* The head turns a marked column into its piece. */
static float head(size_t token, size_t column) {
    return column < PIECES && column == place_of(token) ? 1 : noise(token, column);
}

typedef struct {
    const char *name;
    uint64_t rows, columns; /* A vector has 0 rows. */
    value_at *value;
} weight;

static ingot_status add_weight(ingot_model *model, const char *prefix, weight w, ingot_error *err) {
    const uint64_t shape[] = {w.rows, w.columns}, count = (w.rows ? w.rows : 1) * w.columns;
    const size_t rank = w.rows ? 2 : 1;
    char name[100];
    snprintf(name, sizeof name, "%s%s.weight", prefix, w.name);
    ingot_buffer *buffer;
    ingot_tensor *tensor = NULL;
    void *data;
    ingot_status status = ingot_buffer_allocate((ingot_device){0}, count * sizeof(float), &buffer, err);
    if (status == INGOT_OK) status = ingot_buffer_mutable_data(&buffer, &data, err);
    for (uint64_t i = 0; status == INGOT_OK && i < count; i++)
        ((float *)data)[i] = w.value(i / w.columns, i % w.columns);
    if (status == INGOT_OK)
        status = ingot_tensor_from_buffer(buffer, 0, INGOT_DTYPE_F32, shape + 2 - rank, rank, &tensor, err);
    if (status == INGOT_OK) status = ingot_model_add(model, name, tensor, err);
    ingot_tensor_release(tensor); /* The model holds the tensor, and the tensor its buffer. */
    ingot_buffer_release(buffer);
    return status;
}

static ingot_status fill(ingot_model *model, ingot_error *err) {
    const weight ends[] = {{"model.embed_tokens", token_count, WIDTH, embedding},
                           {"model.norm", 0, WIDTH, one},
                           {"lm_head", token_count, WIDTH, head},
                           {0}};
    const weight layer[] = {{"input_layernorm", 0, WIDTH, one},        {"self_attn.q_proj", WIDTH, WIDTH, noise},
                            {"self_attn.k_proj", WIDTH, WIDTH, noise}, {"self_attn.v_proj", WIDTH, WIDTH, noise},
                            {"self_attn.o_proj", WIDTH, WIDTH, noise}, {"post_attention_layernorm", 0, WIDTH, one},
                            {"mlp.gate_proj", HIDDEN, WIDTH, noise},   {"mlp.up_proj", HIDDEN, WIDTH, noise},
                            {"mlp.down_proj", WIDTH, HIDDEN, noise},   {0}};
    ingot_status status = ingot_metadata_set_string(ingot_model_metadata(model), "format", "pt", err);
    for (const weight *w = ends; status == INGOT_OK && w->name; w++) status = add_weight(model, "", *w, err);
    for (int i = 0; i < LAYERS; i++) {
        char prefix[32];
        snprintf(prefix, sizeof prefix, "model.layers.%d.", i);
        for (const weight *w = layer; status == INGOT_OK && w->name; w++) status = add_weight(model, prefix, *w, err);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: make_demo_model FOLDER/\n");
        return 2;
    }
    make_tokens();
    ingot_model *model;
    ingot_error err;
    ingot_status status = ingot_model_create(&model, &err);
    if (status == INGOT_OK) status = fill(model, &err);
    const ingot_convert_options options = {.struct_size = sizeof options, .type = "BF16"};
    if (status == INGOT_OK) status = ingot_model_save(model, argv[1], &options, &err);
    ingot_model_close(model);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", err.message);
    const bool is_whole = status == INGOT_OK && write_file(argv[1], "config.json", print_config) &&
                          write_file(argv[1], "tokenizer.json", print_tokenizer);
    return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
