/* pmlib: the energy of a node, and of a program's phases. MIT OR Apache-2.0.
 *
 * Every call is thread-safe, works in a forked child and leaves errno alone. A status is 0 or a
 * negative PM_ERROR_*, and pm_error_message() then says why. Set a struct's `size` to its sizeof
 * before passing it, so that later versions can add fields.
 */

#ifndef PM_LIB_H
#define PM_LIB_H

/* Made from pmlib-ffi/src by `make generate`. Do not edit. */

#include <stddef.h>

/**
 * The call succeeded.
 */
#define PM_OK 0

/**
 * A null pointer, a bad index or count, or a struct whose `size` is not set.
 */
#define PM_ERROR_ARGUMENT -1

/**
 * `pm_init` has not succeeded, or `pm_close` has been called since.
 */
#define PM_ERROR_NOT_OPEN -2

/**
 * There is no such counter or region.
 */
#define PM_ERROR_NOT_FOUND -3

/**
 * A sensor could not be read.
 */
#define PM_ERROR_SENSOR -4

/**
 * The value is not known: power that comes from energy needs a few updates first.
 */
#define PM_ERROR_UNKNOWN_VALUE -5

/**
 * The counters changed during the first attempt to read them, and during 10 retries.
 */
#define PM_ERROR_INCONSISTENT -6

/**
 * A `PMLIB_*` variable is not understood.
 */
#define PM_ERROR_SETTING -7

/**
 * A fault in pmlib itself. Please report it.
 */
#define PM_ERROR_INTERNAL -8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Why this thread's last failed call failed, or "". It is valid until the thread's next call.
 * The classic calls that open or read counters empty it first, so it tells a failure from a true 0.
 */
const char *pm_error_message(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PM_LIB_H */
