/* Stating what a function trusts its callers in the library to have checked. Input from outside is never asserted. */
#ifndef INGOT_BASE_ASSERT_H
#define INGOT_BASE_ASSERT_H

/* Only debug, sanitized and fuzzing builds evaluate the condition, so that a release never aborts. */
#ifdef INGOT_ASSERTIONS
#define INGOT_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define INGOT_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
