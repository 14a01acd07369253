/* The kinds of Hugging Face model that convert to files that llama.cpp runs. */
#ifndef INGOT_ARCHITECTURES_H
#define INGOT_ARCHITECTURES_H

#include <ingot/api.h>

INGOT_BEGIN_DECLS

/* Its texts last for as long as the library is loaded. */
typedef struct ingot_architecture {
    size_t struct_size;     /* Set by the caller. */
    const char *hf_class;   /* As `architectures` in config.json has it: "Qwen3MoeForCausalLM". */
    const char *model_type; /* config.json's, by which a class that is not listed converts as this one. */
    const char *name;       /* llama.cpp's: "qwen3moe". For a class that wraps a text model, that of its usual one. */
    bool has_projector;     /* Its vision tower converts too, to a second file. */
} ingot_architecture;

/* Describes the architecture at `index`, from 0, and returns true. Past the last, it returns false. A class is listed
 * once for each name that it can have in llama.cpp. */
INGOT_API bool ingot_architecture_at(size_t index, ingot_architecture *out);

INGOT_END_DECLS

#endif
