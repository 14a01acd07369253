/* ingot convert */
#include "command.h"
#include "conversion.h"
#include "run.h"

enum {
    TYPE,
    SIZE,
    AUTO_IMATRIX,
    LORA,
    FORCE,
    PRESET,
    BITS,
    LIKE,
    SCHEME,
    TENSOR_TYPE,
    STRICT,
    SATURATE,
    IMATRIX,
    CALIBRATION,
    EFFORT,
    INCLUDE,
    EXCLUDE,
    RENAME,
    KEEP_NAMES,
    HF_NAMES,
    PRE_TOKENIZER,
    RAW,
    NPY_DTYPE,
    BASE,
    MMPROJ,
    SPLIT_MAX_SIZE,
    PARTS,
    PART,
    DRY_RUN,
    JSON,
    THREADS,
    OPTION_COUNT
};

static const cli_option options[OPTION_COUNT + 1] = {
    [TYPE] = {"--type", "T[,T...]", "the type or preset, such as Q4_K_M, Q8_0 or F16; a list gives several outputs",
              &cli_type_words},
    [SIZE] = {"--size", "SIZE[,...]", "or the best mix of types within this size, such as 4.5G"},
    [AUTO_IMATRIX] = {"--auto-imatrix", NULL, "estimate an importance matrix, with no text: far less error"},
    [LORA] = {"--lora", "ADAPTER[=SCALE]", "merge a LoRA adapter into IN; give it again for more"},
    [FORCE] = {"--force", NULL, "replace files that exist"},
    [PRESET] = {"--preset", "P[,P...]", "mix types as llama-quantize does, such as Q4_K_M or IQ4_XS", &cli_preset_words,
                .heading = "Types"},
    [BITS] = {"--bits", "N[,N...]", "the best mix of types within this many bits for each weight"},
    [LIKE] = {"--like", "OTHER", "give each tensor the type that it has in another model"},
    [SCHEME] = {"--scheme", "S", "write a quantized Hugging Face folder: fp8-block, fp8, int4, nvfp4 or nf4",
                &cli_scheme_words},
    [TENSOR_TYPE] = {"--tensor-type", "REGEX=T", "another type for some tensors; the first match wins",
                     &cli_dtype_words},
    [STRICT] = {"--strict", NULL, "fail if a tensor's rows do not fit the type's block"},
    [SATURATE] = {"--saturate", NULL, "clamp values that are too large for their new type"},
    [IMATRIX] = {"--imatrix", "FILE", "an importance matrix from llama-imatrix, in either format",
                 .heading = "Less error"},
    [CALIBRATION] = {"--calibration", "FILE", "from 'ingot calibrate --text': importance, and error feedback too"},
    [EFFORT] = {"--effort", "best", "search more widely: less error, in several times the time", &cli_effort_words},
    [INCLUDE] = {"--include", "REGEX", "write only the tensors that match", .heading = "Tensors and their names"},
    [EXCLUDE] = {"--exclude", "REGEX", "leave out the tensors that match"},
    [RENAME] = {"--rename", "REGEX=NEW", "replace each match in a name; $1 or \\1 is a group"},
    [KEEP_NAMES] = {"--keep-names", NULL, "do not give a Hugging Face folder llama.cpp's names and tokenizer"},
    [HF_NAMES] = {"--hf-names", NULL, "give a GGUF model transformers' names, row order and config.json"},
    [PRE_TOKENIZER] = {"--pre-tokenizer", "NAME", "llama.cpp's name for the way that the tokenizer cuts words"},
    [RAW] = {"--raw", NULL, "copy what is stored, such as a quantized checkpoint's components", .heading = "Input"},
    [NPY_DTYPE] = {"--npy-dtype", "TYPE", "the type of NumPy arrays that are saved as raw bytes: BF16, or an FP8"},
    [BASE] = {"--base", "MODEL", "if IN is an adapter to write as GGUF, the model that it adapts"},
    [MMPROJ] = {"--mmproj", "FILE", "also write a vision model's projector, which llama.cpp needs for images",
                .heading = "Several files"},
    [SPLIT_MAX_SIZE] = {"--split-max-size", "SIZE", "write shards of at most this size, such as 500M or 4G"},
    [PARTS] = {"--parts", "N", "write N shards, balanced by size"},
    [PART] = {"--part", "K", "of those, write only shard K, from 1"},
    [DRY_RUN] = {"--dry-run", NULL, "show each tensor's type and the exact size, and write nothing",
                 .heading = "Running"},
    [JSON] = {"--json", NULL, "print the result as JSON"},
    [THREADS] = CLI_THREADS_OPTION,
};

static int run(const cli_arguments *arguments) {
    const bool keeps_names = cli_flag(arguments, KEEP_NAMES), restores_names = cli_flag(arguments, HF_NAMES);
    if (keeps_names && restores_names)
        return cli_usage_error(arguments->command, "give --keep-names or --hf-names, not both");
    ingot_convert_options chosen = {
        .struct_size = sizeof chosen,
        .type = cli_value(arguments, TYPE),
        .preset = cli_value(arguments, PRESET),
        .scheme = cli_value(arguments, SCHEME),
        .imatrix = cli_value(arguments, IMATRIX),
        .calibration = cli_value(arguments, CALIBRATION),
        .size = cli_value(arguments, SIZE),
        .bits = cli_value(arguments, BITS),
        .like = cli_value(arguments, LIKE),
        .auto_imatrix = cli_flag(arguments, AUTO_IMATRIX),
        .tensor_types = cli_values(arguments, TENSOR_TYPE),
        .include = cli_values(arguments, INCLUDE),
        .exclude = cli_values(arguments, EXCLUDE),
        .rename = cli_values(arguments, RENAME),
        .names = keeps_names      ? INGOT_NAMES_KEEP
                 : restores_names ? INGOT_NAMES_HF
                                  : INGOT_NAMES_DEFAULT,
        .pre_tokenizer = cli_value(arguments, PRE_TOKENIZER),
        .effort = cli_effort(arguments, EFFORT),
        .raw = cli_flag(arguments, RAW),
        .strict = cli_flag(arguments, STRICT),
        .saturate = cli_flag(arguments, SATURATE),
        .force = cli_flag(arguments, FORCE),
        .lora = cli_values(arguments, LORA),
        .base = cli_value(arguments, BASE),
        .mmproj = cli_value(arguments, MMPROJ),
        .npy_dtype = cli_value(arguments, NPY_DTYPE),
    };
    if (!cli_size(arguments, SPLIT_MAX_SIZE, &chosen.split_max_size) || !cli_count(arguments, PARTS, &chosen.parts) ||
        !cli_count(arguments, PART, &chosen.part) || !cli_count(arguments, THREADS, &chosen.threads)) {
        return EXIT_USAGE;
    }
    return cli_convert(arguments->operands[0], arguments->operands[1], chosen, cli_flag(arguments, DRY_RUN),
                       cli_flag(arguments, JSON));
}

const cli_command cli_convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Write a model in another container or type",
    .details = "IN is a file, a shard, a shard index, a model folder or an address such as hf://owner/name.\n"
               "OUT's extension picks the container; a trailing / or an existing folder means a Hugging Face\n"
               "folder. A folder that is written as GGUF becomes a model that llama.cpp runs, if\n"
               "'ingot architectures' lists it. With a list of types, IN is read once, and {type} in OUT\n"
               "stands for each.\n",
    .examples = "ingot convert my-model/ my-model.gguf --type Q4_K_M\n"
                "ingot convert my-model/ budget.gguf --size 4G\n"
                "ingot convert my-model/ 'my-model-{type}.gguf' --type Q8_0,Q5_K_M,Q4_K_M\n"
                "ingot convert model.gguf restored/ --hf-names --type BF16\n"
                "ingot convert model.safetensors weights.gguf --type Q4_K\n"
                "ingot convert model.gguf weights.safetensors --type BF16\n"
                "ingot convert model.gguf small.gguf --type Q4_K --tensor-type 'attn_v=Q6_K'\n",
    .options = options,
    .run = run,
};
