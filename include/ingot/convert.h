/* Writing a model in any container and type. A plan settles every name, type and offset from headers alone; running
 * it streams the weights through on several threads, in memory that does not grow with the model.
 *
 * Output appears whole or not at all. Its bytes do not depend on the thread count or the instruction set. */
#ifndef INGOT_CONVERT_H
#define INGOT_CONVERT_H

#include <ingot/codec.h>
#include <ingot/model.h>
#include <ingot/run.h>

INGOT_BEGIN_DECLS

typedef enum ingot_names {
    /* A Hugging Face folder that is written as GGUF gets llama.cpp's names, row order, metadata and tokenizer.
     * Anything else keeps its names. */
    INGOT_NAMES_DEFAULT = 0,
    INGOT_NAMES_KEEP = 1,
    /* A model with llama.cpp's names gets those of transformers back, with their row order and a config.json. */
    INGOT_NAMES_HF = 2
} ingot_names;

/* The fields are the options of `ingot convert`. Lists end with NULL, or are NULL. */
typedef struct ingot_convert_options {
    size_t struct_size; /* sizeof(ingot_convert_options) */
    /* The name of a dtype, or else of a preset. NULL keeps every type. A list such as "Q8_0,Q4_K_M" gives an output for
     * each, from one read of the model. "{type}" in the output's path stands for the name. */
    const char *type;
    const char *preset;  /* In place of `type`: one of llama-quantize's mixes, such as "Q4_K_M", or a list of them. */
    const char *scheme;  /* Or write a quantized Hugging Face folder: "fp8-block", "fp8", "int4", "nvfp4" or "nf4". */
    const char *imatrix; /* The path of an importance matrix, in either of llama.cpp's formats. */
    const char *const *tensor_types; /* "REGEX=TYPE", on the new names. The first match wins. */
    const char *const *include;      /* If there are any patterns, only tensors that match one are written. */
    const char *const *exclude;
    const char *const *rename; /* "REGEX=NEW", applied in turn. */
    ingot_names names;         /* Applied before the patterns above. */
    const char *pre_tokenizer; /* tokenizer.ggml.pre, in place of the one that the tokenizer's structure gives. */
    ingot_effort effort;
    bool raw;                /* For ingot_convert(), as in ingot_open_options. */
    bool strict;             /* A width that does not fit the type's block is an error, not a fallback. */
    bool saturate;           /* A value too large for its new type is clamped, not an error. */
    bool force;              /* Replace files that exist. */
    uint64_t split_max_size; /* Write shards of at most this many bytes. A larger tensor gets one to itself. */
    size_t parts;            /* Or write this many shards, balanced by size. */
    size_t part;             /* Of those, write only this one, counting from 1. */
    size_t threads;          /* 0 for one per CPU. */
    ingot_progress_fn progress;
    void *progress_context;
    const char *npy_dtype; /* For ingot_convert(), as in ingot_open_options. */
    /* The path of a GGUF file for a vision model's projector, which is a further output. It has `type` if that is F32,
     * F16, BF16 or Q8_0, and otherwise F16. */
    const char *mmproj;
    /* LoRA adapters to merge into the model, in turn: "ADAPTER" or "ADAPTER=SCALE". Each is PEFT's folder, kohya's file
     * or llama.cpp's. */
    const char *const *lora;
    /* If the model is itself an adapter, and is written as GGUF: the model that it adapts. NULL for the one that its
     * settings name. */
    const char *base;
    /* In place of `imatrix`: estimate importance, with no text, by passing random tokens through the weights. */
    bool auto_imatrix;
    /* In place of `type`, for GGUF: the mix of types that costs the model least within a budget. `size` is the most for
     * the output's files, such as "4.5G", "2GiB" or bytes, and `bits` the most for each value, such as "3.5". Each may
     * be a list, as `type` may. Without measured importance they imply `auto_imatrix`. Without measured sensitivities,
     * planning reads the whole model to probe it, and reports that progress before the run's. A budget that cannot be
     * met gives INGOT_ERR_OUT_OF_RANGE. */
    const char *size, *bits;
    const char *like; /* In place of `type`: a model whose tensors' types to take. Only its header is read. */
    /* In place of `imatrix`: the path of a file that `ingot calibrate --text` made from this model. It gives
     * importance, and rounding errors are made up for in the rest of their row. Another model's gives
     * INGOT_ERR_SHAPE_MISMATCH. */
    const char *calibration;
} ingot_convert_options;

typedef struct ingot_plan ingot_plan;

/* Settles what converting `model` to `path` will write, and writes nothing. The extension of `path` picks the
 * container. A trailing slash or an existing folder means a Hugging Face folder. The model must outlive the plan,
 * unchanged; the options, which may be NULL, need not. Options that make no sense give INGOT_ERR_INVALID_ARGUMENT. */
INGOT_API ingot_status ingot_plan_create(const ingot_model *model, const char *path,
                                         const ingot_convert_options *options, ingot_plan **out, ingot_error *err);

/* Fails as ingot_plan_run() would before it reads any weights: if a file is in the way, or a folder is missing or may
 * not be written to. It changes nothing. */
INGOT_API ingot_status ingot_plan_dry_run(const ingot_plan *plan, ingot_error *err);

/* Writes the files of all the plan's outputs, which appear only once all are whole. Progress is reported on the calling
 * thread, to the options that the plan was made with, so their `progress_context` must last until then. Fails with
 * INGOT_ERR_EXISTS if a file is there and `force` is not set, or with INGOT_ERR_CANCELLED. */
INGOT_API ingot_status ingot_plan_run(ingot_plan *plan, ingot_error *err);

/* Frees a plan and all that its calls returned. Takes NULL. */
INGOT_API void ingot_plan_free(ingot_plan *plan);

/* A plan has an output for each entry of a list of types, and then any projectors. The calls below describe only the
 * first. This gives the next in the same form, or NULL. It belongs to the plan, and is not run or freed by itself. */
INGOT_API const ingot_plan *ingot_plan_next_output(const ingot_plan *plan);

/* The output's container, such as "gguf" or "safetensors". The library owns the text. */
INGOT_API const char *ingot_plan_format(const ingot_plan *plan);

/* How many tensors the output will hold, in all its parts. */
INGOT_API size_t ingot_plan_tensor_count(const ingot_plan *plan);

/* A tensor as the output will list it, which lasts as long as the plan. NULL past the end. */
INGOT_API const ingot_tensor_info *ingot_plan_tensor_info(const ingot_plan *plan, size_t index);

/* The input tensor that the output's tensor `index` is made from. It lasts as long as the plan. NULL past the end. */
INGOT_API const ingot_tensor_info *ingot_plan_source_info(const ingot_plan *plan, size_t index);

/* Fallbacks with their reasons, and whatever else the user should know of the plan, which owns them. */
INGOT_API const ingot_notes *ingot_plan_notes(const ingot_plan *plan);

/* How many files running the plan writes for the output. */
INGOT_API size_t ingot_plan_file_count(const ingot_plan *plan);

/* The path of a file that running the plan writes, which the plan owns. Unless `size` is NULL, it is set to the file's
 * exact bytes. NULL past the end. */
INGOT_API const char *ingot_plan_file(const ingot_plan *plan, size_t index, uint64_t *size);

/* A Hugging Face folder's tensors as converting it to GGUF would see them: under llama.cpp's names, in its row order,
 * with the keys of the model's sizes but no tokenizer. Nothing is copied, so close `*out` before `model`. It is NULL,
 * with no error, unless the model is a folder of a supported architecture. */
INGOT_API ingot_status ingot_model_with_llama_names(const ingot_model *model, ingot_model **out, ingot_error *err);

/* A GGUF model's tensors as transformers has them: under its names, and in its shapes and row order. The keys of its
 * sizes and tokenizer stay with `model`. Nothing is copied, so close `*out` before `model`. It is NULL, with no error,
 * unless the model has llama.cpp's names. An architecture that ingot does not know gives INGOT_ERR_UNSUPPORTED. */
INGOT_API ingot_status ingot_model_with_hf_names(const ingot_model *model, ingot_model **out, ingot_error *err);

/* Whether a model folder's file is copied along with its weights into another folder: its configuration, tokenizer,
 * chat templates, licence and the like. `name` is relative to the folder, with "/" after a subfolder. */
INGOT_API bool ingot_is_side_file(const char *name);

/* Writes a model to `path`: ingot_plan_create() and ingot_plan_run() in one call, for callers who do not need the
 * plan's notes. */
INGOT_API ingot_status ingot_model_save(const ingot_model *model, const char *path,
                                        const ingot_convert_options *options, ingot_error *err);

/* Opens `input` and writes it to `output`: ingot_model_open() and ingot_model_save() in one call. */
INGOT_API ingot_status ingot_convert(const char *input, const char *output, const ingot_convert_options *options,
                                     ingot_error *err);

INGOT_END_DECLS

#endif
