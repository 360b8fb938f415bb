/* Between the MPI layer and pmlib-ffi/src/mpi.rs. None of it is for users. */
#ifndef PM_INTERNAL_H
#define PM_INTERNAL_H

struct pm_internal_link {
    /* The size is 0 where this rank is no member. */
    int rank, size;
    void *context;
    void (*send)(void *context, int to, const unsigned char *part, int length);
    /* Returns the part's length, or -1. */
    int (*receive)(void *context, int from, unsigned char *room, int length);
};

struct pm_internal_ranks {
    int rank;
    struct pm_internal_link node, leaders;
};

struct pm_internal_log;

int pm_internal_refuse(int status, const char *message);
unsigned long long pm_internal_node_key(void);
int pm_internal_job_start(const struct pm_internal_ranks *ranks);
int pm_internal_job_finish(const struct pm_internal_ranks *ranks);
struct pm_internal_log *pm_internal_log_open(const struct pm_internal_ranks *ranks,
                                             const char *path, double (*clock)(void));
unsigned pm_internal_log_record(struct pm_internal_log *log, const struct pm_internal_ranks *ranks,
                                int step, int substep, int sync, int early);
void pm_internal_log_close(struct pm_internal_log *log, const struct pm_internal_ranks *ranks);

/* For the Fortran module, whose handles are integers. */
int pm_internal_start_fortran(long long comm);

#endif
