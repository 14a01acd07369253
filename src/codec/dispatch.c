/* Chooses the instruction set, once per process. */
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "codec/codec.h"
#include "codec/cpu.h"
#include "os/thread.h"

typedef struct {
    const char *name;
    const ingot_codec_set *codecs; /* NULL where this build lacks it. */
    bool (*runs_here)(void);
} instruction_set;

static bool always(void) { return true; }

/* A cap allows its own row and those above it. */
static const instruction_set instruction_sets[] = {
    {"portable", &ingot_codecs_portable, always},
#if defined(__aarch64__)
    {"neon", &ingot_codecs_neon, always},
#else
    {"neon", NULL, NULL},
#endif
#if defined(__x86_64__)
    {"avx2", &ingot_codecs_avx2, ingot_cpu_has_avx2},
    {"avx512", &ingot_codecs_avx512, ingot_cpu_has_avx512},
#else
    {"avx2", NULL, NULL},
    {"avx512", NULL, NULL},
#endif
};

static const instruction_set *chosen; /* Stays NULL if the cap is misspelt. */

static void choose(void) {
    const char *cap = getenv("INGOT_ISA");
    const size_t cap_length = cap ? strlen(cap) : 0;
    const instruction_set *best = NULL;
    for (size_t i = 0; i < INGOT_COUNT_OF(instruction_sets); i++) {
        const instruction_set *set = &instruction_sets[i];
        if (set->codecs && set->runs_here()) best = set;
        if (cap_length == 0 ||
            (cap_length == strlen(set->name) && ingot_same_ignoring_case(cap, set->name, cap_length))) {
            chosen = best;
        }
    }
}

static const instruction_set *active_set(void) {
    static ingot_os_once once = INGOT_OS_ONCE_INIT;
    ingot_os_run_once(&once, choose);
    return chosen;
}

const char *ingot_isa(void) {
    const instruction_set *set = active_set();
    return set ? set->name : NULL;
}

ingot_status ingot_codecs_active(const ingot_codec_set **out, ingot_error *err) {
    const instruction_set *set = active_set();
    if (!set) return ingot_fail(err, INGOT_ERR_INVALID_ARGUMENT, "INGOT_ISA must be portable, avx2, avx512 or neon");
    *out = set->codecs;
    return INGOT_OK;
}
