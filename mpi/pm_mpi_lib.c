/* The only code in pmlib that knows MPI. It is compiled with the user's mpicc, and lends the
 * library a way to send and receive. What is sent is up to pmlib-core/src/job/.
 * It waits by PMPI_ calls, so that no tool takes that for the program's waiting. */
#define _POSIX_C_SOURCE 200809L
#include "pm_mpi_lib.h"

#include <string.h>
#include <time.h>

#include "internal.h"

enum { LOG_NOT_OPEN = 1, SPINS = 200, LONGEST_NAP_NS = 1000000 };

struct channel {
    MPI_Comm comm;
    /* Whether to sleep while waiting, where MPI would spin. */
    int naps;
};

/* Communicators of our own, so that our messages never meet the program's. */
struct team {
    struct pm_internal_ranks ranks;
    struct channel node, leaders;
};

static struct team job_team, log_team;
static enum { NOT_STARTED, STARTED, FINISHED } job_state;
static struct pm_internal_log *open_log;

static int complete(const struct channel *channel, MPI_Request *request, MPI_Status *status)
{
    struct timespec nap = {0, 0};
    int error, done = 0, spins = 0;
    if (!channel->naps)
        return PMPI_Wait(request, status);
    while ((error = MPI_Test(request, &done, status)) == MPI_SUCCESS && !done) {
        if (spins < SPINS) {
            spins++;
            continue;
        }
        if (nap.tv_nsec < LONGEST_NAP_NS)
            nap.tv_nsec += 10000 + nap.tv_nsec / 8;
        nanosleep(&nap, NULL);
    }
    return error;
}

static void send_part(void *context, int to, const unsigned char *part, int length)
{
    const struct channel *channel = context;
    MPI_Request request;
    MPI_Status status;
    if (MPI_Isend(part, length, MPI_BYTE, to, 0, channel->comm, &request) == MPI_SUCCESS)
        complete(channel, &request, &status);
}

static int receive_part(void *context, int from, unsigned char *room, int length)
{
    const struct channel *channel = context;
    MPI_Request request;
    MPI_Status status;
    if (MPI_Irecv(room, length, MPI_BYTE, from, 0, channel->comm, &request) != MPI_SUCCESS ||
        complete(channel, &request, &status) != MPI_SUCCESS ||
        MPI_Get_count(&status, MPI_BYTE, &length) != MPI_SUCCESS)
        return -1;
    return length;
}

static struct pm_internal_link link_over(struct channel *channel)
{
    struct pm_internal_link link = {0, 0, channel, send_part, receive_part};
    if (channel->comm != MPI_COMM_NULL) {
        MPI_Comm_rank(channel->comm, &link.rank);
        MPI_Comm_size(channel->comm, &link.size);
    }
    return link;
}

static void disband(struct team *team)
{
    if (team->node.comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->node.comm);
    if (team->leaders.comm != MPI_COMM_NULL)
        MPI_Comm_free(&team->leaders.comm);
}

/* Nodes are told apart by pmlib's key. Two may have one name, and some MPIs give each rank a
 * shared-memory group of its own. A colour has 31 bits, too few for thousands of nodes. */
static int split_by_node(MPI_Comm all, MPI_Comm *node)
{
    unsigned long long key = pm_internal_node_key();
    MPI_Comm alike;
    int error = MPI_Comm_split(all, (int)(key >> 33), 0, &alike);
    if (error != MPI_SUCCESS)
        return error;
    error = MPI_Comm_split(alike, (int)(key & 0x7fffffff), 0, node);
    MPI_Comm_free(&alike);
    return error;
}

static int form(struct team *team, MPI_Comm comm, int naps)
{
    MPI_Comm own;
    int error = MPI_Comm_dup(comm, &own);
    team->node = team->leaders = (struct channel){MPI_COMM_NULL, naps};
    if (error == MPI_SUCCESS) {
        /* The splits inherit it. */
        MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
        MPI_Comm_rank(own, &team->ranks.rank);
        error = split_by_node(own, &team->node.comm);
        team->ranks.node = link_over(&team->node);
        error |= MPI_Comm_split(own, team->ranks.node.rank == 0 ? 0 : MPI_UNDEFINED, 0,
                                &team->leaders.comm);
        team->ranks.leaders = link_over(&team->leaders);
        PMPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_INT, MPI_BOR, own);
        MPI_Comm_free(&own);
    }
    if (error == MPI_SUCCESS)
        return PM_OK;
    disband(team);
    return pm_internal_refuse(PM_ERROR_LIMIT, "MPI could not make pmlib's communicators");
}

/* Any other MPI call would abort the job unless this passes. */
static int check_mpi(void)
{
    int is_initialised, is_finalised;
#ifdef MPICH_VERSION
    /* This mistake links, and then crashes. The opposite one doesn't link. */
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    if (MPI_Get_library_version(library, &length) == MPI_SUCCESS && !strncmp(library, "Open MPI", 8))
        return pm_internal_refuse(PM_ERROR_ARGUMENT, "pmlib was installed for MPICH but the program "
                                                     "uses Open MPI: install it with that MPICC");
#endif
    MPI_Initialized(&is_initialised);
    MPI_Finalized(&is_finalised);
    if (is_initialised && !is_finalised)
        return PM_OK;
    return pm_internal_refuse(PM_ERROR_NOT_OPEN,
                              "call pm_mpi_* only between MPI_Init and MPI_Finalize");
}

static int refuse_after_finish(void)
{
    return pm_internal_refuse(PM_ERROR_FINISHED, "the job has finished, and reports only once");
}

static int finish(void)
{
    int status;
    job_state = FINISHED;
    status = pm_internal_job_finish(&job_team.ranks);
    disband(&job_team);
    return status;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while messages still work. */
static int at_finalize(MPI_Comm self, int key, void *value, void *extra)
{
    (void)self, (void)key, (void)value, (void)extra;
    if (job_state == STARTED)
        finish();
    return MPI_SUCCESS;
}

int pm_mpi_start(MPI_Comm comm)
{
    int key, is_inter = 0, status = check_mpi();
    if (status != PM_OK)
        return status;
    if (job_state == FINISHED)
        return refuse_after_finish();
    if (job_state == STARTED)
        return pm_internal_refuse(PM_ERROR_ARGUMENT, "pm_mpi_start has been called already");
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS || is_inter)
        return pm_internal_refuse(PM_ERROR_ARGUMENT,
                                  "pm_mpi_start needs an intra-communicator, such as MPI_COMM_WORLD");
    if ((status = form(&job_team, comm, 1)) != PM_OK)
        return status;
    job_state = STARTED;
    if (MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL) == MPI_SUCCESS)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return pm_internal_job_start(&job_team.ranks);
}

int pm_internal_start_fortran(long long comm)
{
    int status = check_mpi();
    return status == PM_OK ? pm_mpi_start(MPI_Comm_f2c((MPI_Fint)comm)) : status;
}

int pm_mpi_finish(void)
{
    if (job_state == NOT_STARTED)
        return pm_internal_refuse(PM_ERROR_NOT_OPEN, "call pm_mpi_start before pm_mpi_finish");
    return job_state == STARTED ? finish() : refuse_after_finish();
}

/* MPI_Wtime may be a macro. */
static double wall_time(void)
{
    return MPI_Wtime();
}

void pm_mpi_initialise(const char *log_path)
{
    if (open_log) {
        pm_internal_refuse(PM_ERROR_ARGUMENT, "a log is open already: call pm_mpi_finalise first");
    } else if (check_mpi() == PM_OK && form(&log_team, MPI_COMM_WORLD, 0) == PM_OK) {
        /* Records are part of the program's steps, so their waits are MPI's own and as short. */
        open_log = pm_internal_log_open(&log_team.ranks, log_path, wall_time);
        if (open_log)
            pm_mpi_record(-1, 1, 1, 0);
        else
            disband(&log_team);
    }
}

static int has_log(void)
{
    if (!open_log)
        pm_internal_refuse(PM_ERROR_NOT_OPEN,
                           "no log is open: call pm_mpi_initialise with a file that can be written");
    return open_log && check_mpi() == PM_OK;
}

unsigned pm_mpi_record(int step, int substep, int initial_sync, int initial_rec)
{
    if (!has_log())
        return LOG_NOT_OPEN;
    return pm_internal_log_record(open_log, &log_team.ranks, step, substep, initial_sync, initial_rec);
}

void pm_mpi_finalise(void)
{
    if (has_log()) {
        pm_internal_log_close(open_log, &log_team.ranks);
        open_log = NULL;
        disband(&log_team);
    }
}
