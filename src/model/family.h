/* A family says, as data, how a kind of model is written for transformers and for llama.cpp. One interpreter reads it
 * in both directions. families/ has a file for each, and families/shared.h the macros that they are written with.
 *
 * Sizes and conditions are formulas (formula.h) over the family's settings. Lists end with an empty item. */
#ifndef INGOT_MODEL_FAMILY_H
#define INGOT_MODEL_FAMILY_H

#include "format/model.h"

typedef struct ingot_config ingot_config;

/* ---- Settings: config.json's members and llama.cpp's keys */

typedef enum {
    INGOT_SETTING_COUNT,  /* From 1. A u32. */
    INGOT_SETTING_SIZE,   /* From 0. A u32. */
    INGOT_SETTING_NUMBER, /* Above 0. An f32. */
    INGOT_SETTING_REAL,   /* Any f32. */
    INGOT_SETTING_FLAG,
    INGOT_SETTING_CHOICE, /* Text. Its value is its place among `choices`, from 0. */
    INGOT_SETTING_LENGTH, /* Of a list, an object or a text in config.json; 0 if it is absent. Never written back. */
} ingot_setting_type;

enum {
    INGOT_NULLABLE = 1 << 0,    /* null means `otherwise`, not the family's default, and 0 is written back as null. */
    INGOT_ONLY_READ = 1 << 1,   /* The way back leaves it out of config.json. */
    INGOT_ALWAYS_LIST = 1 << 2, /* It is written as a list even if its items are all the same. */
    INGOT_WARNS = 1 << 3,       /* For a requirement: the model converts all the same. */
    INGOT_MAY_BE_INFINITE = 1 << 4,
};

/* A row is a setting, a table of them (`rules`), or a requirement (`needs`). Of settings with one name the first
 * counts.
 *
 *     to llama.cpp, a value is the first of:  the member of config.json, the family's default, `otherwise`, `only`
 *     on the way back, the first of:          the key, `back`, `only`, the family's default (if no key), `otherwise` */
typedef struct ingot_setting_rule {
    const char *name; /* In formulas. */
    /* Its spellings in config.json, or in its text_config, with "|" between them. The first is written back. A path has
     * dots, "#" for the layer's number, and digits for a list's item. It may start at "top", "rope" or "sliding_rope".
     */
    const char *hf;
    const char *gguf; /* The key, after the architecture's name. */
    ingot_setting_type type;
    unsigned flags;
    const char *otherwise, *back;
    const char *only;    /* The one value that llama.cpp runs. Any other is refused. */
    const char *when;    /* It is written, on either side, only if this holds. */
    const char *each;    /* It has this many values, by `layer`. A file may give one for them all, or a letter each. */
    const char *choices; /* "silu|swish,gelu": spellings with "|", and values with ",". */
    const struct ingot_setting_rule *rules;
    const char *needs, *why; /* What must hold, and the message if it does not, with formulas in braces. */
} ingot_setting_rule;

/* ---- Tensors */

/* An op takes transformers' tensor towards llama.cpp's. ops.c has each one's inverse. */
typedef enum {
    INGOT_OP_NONE,
    INGOT_OP_RESHAPE,      /* To these extents. */
    INGOT_OP_TRANSPOSE,    /* The last two axes. */
    INGOT_OP_SWAP,         /* first, a, b, c, d: from `first`, the axis is [a, b, c, d] and becomes [a, c, b, d]. */
    INGOT_OP_REGROUP,      /* n, a, b...: n groups of a run of a, one of b... become all the first runs, and so on. */
    INGOT_OP_RANGE,        /* first, count: those coordinates of the axis, with zeros where it has none. */
    INGOT_OP_ROTATE,       /* n: the axis's first n coordinates go to its end. */
    INGOT_OP_ADD,          /* A number. This and the rest give F32. */
    INGOT_OP_SCALE,        /* A number. */
    INGOT_OP_NEGATIVE_EXP, /* -exp(value). */
} ingot_op_kind;

typedef struct {
    ingot_op_kind kind;
    const char *arguments; /* Formulas, with commas between them. */
    size_t axis;
    const char *when; /* NULL for always. */
} ingot_op;

enum { INGOT_MOST_OPS = 3 };

/* What a tensor's `when` or `bias` gives. Formulas call the last three `optional`, `zeroed` and `unused`. */
typedef enum {
    INGOT_ABSENT,
    INGOT_REQUIRED,
    INGOT_OPTIONAL,
    INGOT_ZEROED, /* llama.cpp wants it, and gets zeros if transformers has none. */
    INGOT_UNUSED, /* It is left out if it is there. */
} ingot_presence;

enum {
    INGOT_EMBEDDING = 1 << 0,  /* A tied model may store the head, which `twin` names, in its place. */
    INGOT_HEAD = 1 << 1,       /* A tied model need not store it. The family's `head` says what then. */
    INGOT_UNPREFIXED = 1 << 2, /* It lies outside transformers' base model, so it lacks the family's `prefix`. */
    INGOT_ONE_OF = 1 << 3,     /* Of `rules`, the first that fits the folder counts. The way back takes the first. */
};

/* A row is a tensor, or a table of them (`rules`), whose names then follow this row's.
 *
 * Names may have formulas in braces, as in "blk.{layer}.". transformers' may also have spellings, as in "(w1|gate)",
 * of which the first is written back, and "#": that stands for as many tensors as the shape's first extent, stacked. */
typedef struct ingot_tensor_rule {
    const char *gguf, *hf;
    const char *shape; /* transformers'. */
    const char *when;  /* An ingot_presence. NULL if it is required. */
    /* Likewise, for a tensor whose names end in "bias" for "weight". It lacks the last axis, and has the same ops. */
    const char *bias;
    ingot_op ops[INGOT_MOST_OPS];
    unsigned flags;
    const struct ingot_tensor_rule *rules;
    const char *each; /* `rules` repeat this many times, which `layer` counts. */
    /* After the ops it is cut into these along `axis`. Each has `gguf`, its extent as `shape`, and its own ops. */
    const struct ingot_tensor_rule *parts;
    size_t axis;
    const char *twin;
} ingot_tensor_rule;

/* What llama.cpp does about the head of a model whose embedding is tied. */
typedef enum {
    INGOT_HEAD_OPTIONAL, /* It uses the embedding if there is none. */
    INGOT_HEAD_SPARED,   /* The same, and a head that only repeats the embedding is left out. */
    INGOT_HEAD_REQUIRED, /* It gets a copy of the embedding. */
    INGOT_HEAD_IGNORED,  /* It always uses the embedding, so another head is refused. */
} ingot_head_use;

/* ---- Families */

/* The kinds of rope that llama.cpp runs for an architecture. */
enum {
    INGOT_ROPE_PLAIN = 1 << 0,
    INGOT_ROPE_LINEAR = 1 << 1,
    INGOT_ROPE_YARN = 1 << 2,
    INGOT_ROPE_LLAMA3 = 1 << 3,
    INGOT_ROPE_LONG = 1 << 4,
    INGOT_ROPE_PROPORTIONAL = 1 << 5,
    INGOT_ROPE_SECTIONS = 1 << 6, /* Not a kind: it needs mrope_section. */
    INGOT_ROPE_BETAS = 1 << 7,    /* Not a kind: it heeds beta_fast and beta_slow. */
    INGOT_ROPE_USUAL = INGOT_ROPE_PLAIN | INGOT_ROPE_LINEAR | INGOT_ROPE_YARN,
};

typedef struct ingot_family {
    const char *name; /* llama.cpp's. */
    /* transformers'. A class has the type at its own place, or else the first. The way back writes the first of each.
     */
    const char *classes[8], *model_types[4];
    /* Where families share a class, or on the way back a name, the first for which this holds counts, else the last. */
    const char *when;
    const char *defaults; /* "layers=32, width=4096": what transformers takes for an absent member. */
    const ingot_setting_rule *settings;
    const char *harmless; /* Patterns (base/words.h) of other members of config.json, which change no result. */
    bool has_default_ids; /* transformers has token ids of its own for those that are not null. */

    unsigned rope;                /* 0 if it has none. */
    const char *default_rope;     /* JSON, for a config.json that has no rope object, if that is not plain rope. */
    const char *default_sections; /* "11, 11, 10", for one that has no mrope_section. */

    const char *prefix; /* Of transformers' names on the way back. Names are read with any of the usual prefixes. */
    const ingot_tensor_rule *tensors;
    ingot_head_use head;
    const char *ignored; /* Patterns of transformers' tensors that llama.cpp does without. */
    const char *claimed; /* For a projector: patterns of its tensors. It leaves all others alone. */

    /* For a class that only wraps a text model, which text_config's model_type names: the default of that. Such a
     * family has no rules. */
    const char *wrapped_type;
    const char *restored_as; /* The class whose rules the way back follows, if this one is more than a text model. */

    /* NULL, or what the tables cannot say. It runs last, and may add keys and tensors to `out`. */
    ingot_status (*finish)(ingot_config *config, ingot_model *out, ingot_error *err);
} ingot_family;

#endif
