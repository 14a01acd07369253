/* Sets the caller's rounding, flush-to-zero and trap settings aside, so that results never depend on them. */
#ifndef INGOT_BASE_FLOAT_MODE_H
#define INGOT_BASE_FLOAT_MODE_H

#if defined(__x86_64__)

#include <xmmintrin.h>

typedef unsigned ingot_float_mode;

static inline ingot_float_mode ingot_float_mode_enter(void) {
    enum { MXCSR_DEFAULT = 0x1F80, MXCSR_STICKY_FLAGS = 0x3F };
    const unsigned saved = _mm_getcsr();
    if ((saved & ~(unsigned)MXCSR_STICKY_FLAGS) != MXCSR_DEFAULT) _mm_setcsr(MXCSR_DEFAULT);
    return saved;
}

static inline void ingot_float_mode_leave(ingot_float_mode saved) {
    if (_mm_getcsr() != saved) _mm_setcsr(saved);
}

#else

#include <fenv.h>

typedef fenv_t ingot_float_mode;

static inline ingot_float_mode ingot_float_mode_enter(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void ingot_float_mode_leave(ingot_float_mode saved) { fesetenv(&saved); }

#endif

#endif
