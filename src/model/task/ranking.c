/* Rerankers. Qwen3's is a language model that is asked to answer yes or no, and only its name tells it apart. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/join.h>

#include "base/settings.h"
#include "base/text.h"
#include "model/keys.h"
#include "model/task/task.h"
#include "model/tokenizer/tokenizer.h"
#include "source/load.h"

#define SCORES "cls.output.weight"
#define HEAD "output.weight"

static const char *const answers[] = {"yes", "no"};

/* The prompt that Qwen3-Reranker was trained with, and the default instruction of its card. */
static const char qwen3_prompt[] =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "
    "provided. "
    "Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: Given a web search "
    "query, retrieve relevant passages that answer the query\n<Query>: {query}\n<Document>: {document}<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n\n</think>\n\n";

static bool starts_with_its_name(const char *text, size_t length) {
    return ingot_opens_with(text, length, "qwen3-reranker") || ingot_opens_with(text, length, "qwen3-vl-reranker");
}

static bool has_its_name(const char *text, size_t length) {
    for (size_t at = 0; at < length; at++) {
        if (starts_with_its_name(text + at, length - at)) return true;
    }
    return false;
}

/* Any other mention is more likely a comparison. A card that does not read has its own warning. */
static ingot_status find_in_heading(const ingot_source *folder, bool *out, ingot_error *err) {
    char *card = NULL;
    size_t length;
    const ingot_status status = ingot_load_optional_text(folder, "README.md", &card, &length, err);
    for (const char *line = card; line && !*out; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *title = line + strspn(line, "# ");
        *out = *line == '#' && starts_with_its_name(title, length - (size_t)(title - card));
    }
    free(card);
    return status == INGOT_ERR_NO_MEMORY ? status : INGOT_OK;
}

static ingot_status is_qwen3_reranker(const ingot_source *folder, const ingot_json *config,
                                      const ingot_metadata *metadata, bool *out, ingot_error *err) {
    if (!ingot_architecture_is(metadata, "qwen3 qwen3vl")) return INGOT_OK;
    const ingot_value name = ingot_value_or_none(metadata, "general.name");
    const char *origin = ingot_json_string(ingot_json_get(config, "_name_or_path"));
    *out = (name.type == INGOT_VALUE_STRING && has_its_name(name.as.string.data, name.as.string.length)) ||
           (origin && has_its_name(origin, strlen(origin)));
    return *out ? INGOT_OK : find_in_heading(folder, out, err);
}

static void remove_tensor(ingot_model *model, const ingot_entry *entry) {
    const size_t place = (size_t)(entry - model->entries);
    ingot_tensor_release(entry->tensor);
    memmove(&model->entries[place], &model->entries[place + 1], (--model->count - place) * sizeof *entry);
    ingot_name_index_clear(&model->index);
    for (size_t i = 0; i < model->count; i++)
        ingot_name_index_add(&model->index, model->entries[i].info.name, strlen(model->entries[i].info.name), i);
}

/* The head's rows for the two answers take its place. */
static ingot_status cut_head(const ingot_source *folder, ingot_model *model, ingot_error *err) {
    const ingot_entry *head = ingot_model_entry(model, HEAD),
                      *entry = head ? head : ingot_model_entry(model, "token_embd.weight");
    ingot_tensor *whole, *rows[2] = {0}, *scores = NULL;
    ingot_status status = ingot_entry_tensor(entry, &whole, err);
    for (size_t i = 0; status == INGOT_OK && i < 2; i++) {
        uint64_t id;
        status = ingot_token_id(&model->metadata, answers[i], &id)
                     ? ingot_tensor_slice(whole, 0, id, 1, 1, &rows[i], err)
                     : ingot_in_source(folder, "",
                                       ingot_fail(err, INGOT_ERR_BAD_FILE,
                                                  "it is named as a Qwen3-Reranker, but has no token '%s'", answers[i]),
                                       err);
    }
    if (status == INGOT_OK) status = ingot_tensor_concatenate(rows, 2, 0, &scores, err);
    for (size_t i = 0; i < 2; i++) ingot_tensor_release(rows[i]);
    INGOT_TRY(status);
    const char *file = entry->file;
    if (head) remove_tensor(model, head);
    ingot_inform(&model->notes, NULL,
                 "it is named as a Qwen3-Reranker, so it scores by the tokens 'yes' and 'no' and writes no text");
    return ingot_model_adopt(model, SCORES, strlen(SCORES), scores, file, err);
}

/* `names` are config.json's id2label, whose order need not be that of its numbers. */
static ingot_status set_labels(ingot_metadata *metadata, const ingot_json *names, bool are_answers, uint64_t count,
                               ingot_error *err) {
    enum { MOST_NAMED = 4096 };
    ingot_bytes labels = {0};
    ingot_array_start(&labels, INGOT_VALUE_STRING, count);
    for (size_t i = 0; i < count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        const char *name = are_answers           ? answers[i % 2]
                           : count <= MOST_NAMED ? ingot_json_string(ingot_json_get(names, number))
                                                 : NULL;
        const size_t start = ingot_array_start_string(&labels);
        ingot_bytes_printf(&labels, "%s%s", name ? name : "LABEL_", name ? "" : number);
        ingot_array_end_string(&labels, start);
    }
    return ingot_metadata_adopt(metadata, ingot_architecture_key(metadata, "classifier.output_labels").text,
                                INGOT_VALUE_ARRAY, &labels, err);
}

ingot_status ingot_add_ranking(const ingot_source *folder, const ingot_json *config, ingot_model *model,
                               ingot_error *err) {
    ingot_metadata *metadata = &model->metadata;
    const bool embeds = ingot_architecture_count(metadata, INGOT_POOLING_KEY, 0) > 0;
    bool is_qwen3 = false;
    if (!embeds) INGOT_TRY(is_qwen3_reranker(folder, config, metadata, &is_qwen3, err));
    const bool by_answers =
        is_qwen3 && !ingot_model_entry(model, SCORES) && ingot_metadata_find(metadata, "tokenizer.ggml.tokens");
    if (by_answers) INGOT_TRY(cut_head(folder, model, err));
    const ingot_entry *scores = ingot_model_entry(model, SCORES);
    if (!scores) return INGOT_OK;
    if (!embeds) INGOT_TRY(ingot_architecture_set_count(metadata, INGOT_POOLING_KEY, INGOT_POOL_RANK, err));
    INGOT_TRY(set_labels(metadata, ingot_json_get(config, "id2label"), by_answers, scores->info.shape[0], err));
    return is_qwen3 ? ingot_add_chat_template(metadata, "rerank", qwen3_prompt, err) : INGOT_OK;
}
