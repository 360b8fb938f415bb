/* pmlib under MPI: one report for the whole job. MIT OR Apache-2.0.
 *
 * Every call here is collective, and is made by one thread of each rank, between MPI_Init and
 * MPI_Finalize. After a failure pm_error_message() says why.
 */
#ifndef PM_MPI_LIB_H
#define PM_MPI_LIB_H

#include <mpi.h>

#include "pm_lib.h"

#ifdef PMLIB_DISABLE /* No library is needed, and every call does nothing. */

static inline int pm_mpi_start(MPI_Comm comm) { (void)comm; return 0; }
static inline int pm_mpi_finish(void) { return 0; }
static inline void pm_mpi_initialise(const char *log_path) { (void)log_path; }
static inline unsigned pm_mpi_record(int step, int substep, int initial_sync, int initial_rec) {
    (void)step; (void)substep; (void)initial_sync; (void)initial_rec;
    return 0;
}
static inline void pm_mpi_finalise(void) {}

#else

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Starts measuring the nodes of `comm`. All ranks get the same status: 0, or a negative
 * PM_ERROR_*. A rank with a bad setting is left out, and the others go on measuring.
 */
int pm_mpi_start(MPI_Comm comm);

/**
 * Waits for all ranks, ends the measuring, and reports from rank 0 as PMLIB_REPORT says.
 * All ranks get the same status. If it is never called, MPI_Finalize does the same.
 */
int pm_mpi_finish(void);

/* The calls of EPCC's pm_mpi_lib, over MPI_COMM_WORLD. They are independent of the two above. */

/** Opens the log for appending, and records step -1, sub-step 1. */
void pm_mpi_initialise(const char *log_path);

/**
 * Logs a row for each node, and ends with a barrier. With `initial_sync` it waits at a barrier
 * before reading, and with both flags it also reads before that barrier.
 * Returns 0, or 1 if no log is open, 2 if a node's counters have restarted since the last record,
 * 3 if a counter can't be read or the log can't be written.
 */
unsigned pm_mpi_record(int step, int substep, int initial_sync, int initial_rec);

/** Records the last step + 1, sub-step 1, and closes the log. */
void pm_mpi_finalise(void);

#ifdef __cplusplus
}
#endif

#endif /* PMLIB_DISABLE */

#endif
