/* ask_llama tokens MODEL: texts that each end in NUL become lines of token ids.
 * ask_llama logits MODEL [ADAPTER]: i32 token ids become a row of f32 logits for each. */
#include <stdio.h>
#include <string.h>

#include <llama.h>

enum { MOST_TOKENS = 4096 };

static llama_token ids[MOST_TOKENS];

static int print_tokens(const struct llama_model *model) {
    char *text = NULL;
    size_t capacity = 0;
    while (getdelim(&text, &capacity, '\0', stdin) > 0) {
        const int count =
            llama_tokenize(llama_model_get_vocab(model), text, (int)strlen(text), ids, MOST_TOKENS, true, true);
        if (count < 0) return 1;
        for (int i = 0; i < count; i++) printf("%d ", ids[i]);
        putchar('\n');
    }
    return 0;
}

static int print_logits(struct llama_model *model, const char *adapter_path) {
    const int count = (int)fread(ids, sizeof *ids, MOST_TOKENS, stdin);
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = (uint32_t)count;
    settings.n_threads = settings.n_threads_batch = 1;
    /* By default attention is rounded to F16, which would hide a small fault in the file. */
    settings.type_k = settings.type_v = GGML_TYPE_F32;
    settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct llama_context *context = llama_init_from_model(model, settings);
    if (context && adapter_path) {
        struct llama_adapter_lora *adapter = llama_adapter_lora_init(model, adapter_path);
        if (!adapter || llama_set_adapters_lora(context, &adapter, 1, &(float){1}) != 0) return 1;
    }
    static int8_t wanted[MOST_TOKENS];
    struct llama_batch batch = llama_batch_get_one(ids, count);
    batch.logits = memset(wanted, 1, sizeof wanted);
    if (!context || llama_decode(context, batch) != 0) return 1;
    const size_t width = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
    for (int i = 0; i < count; i++) fwrite(llama_get_logits_ith(context, i), sizeof(float), width, stdout);
    return 0;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    ggml_backend_load_all();
    struct llama_model_params settings = llama_model_default_params();
    settings.vocab_only = strcmp(words[1], "tokens") == 0;
    struct llama_model *model = llama_model_load_from_file(words[2], settings);
    if (!model) return 1;
    return settings.vocab_only ? print_tokens(model) : print_logits(model, words[3]);
}
