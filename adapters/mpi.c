/* Makes a region of each blocking MPI call. It is preloaded, and needs no mpi.h: every argument is an
 * integer or a pointer, so it passes words on unread, and one library serves every MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stddef.h>
#include <stdio.h>

int pm_internal_annotate(int bits);
int pm_internal_begin(const char *name, size_t length);
int pm_end_n(const char *name, size_t length);

/* As pmlib-core/src/annotations.rs numbers it. */
enum { ANNOTATION = 16 };
/* What a call returns if no MPI is loaded. Every MPI takes it for an error. */
enum { NO_MPI = 16 };

typedef void *word;
/* Fortran's MPI_Sendrecv has the most. Words past a call's own are read from the stack, and unused. */
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, \
                   word k, word l, word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef int function(PARAMETERS);

/* Some Fortran bindings call the C one, and some collectives are made of other calls. */
static __thread int depth;

struct search {
    int skipped;
    char path[4096];
};

static int find_path(struct dl_phdr_info *library, size_t size, void *data)
{
    struct search *search = data;
    (void)size;
    return search->skipped-- == 0 && snprintf(search->path, sizeof search->path, "%s", library->dlpi_name) >= 0;
}

/* An MPI that was loaded on its own, as by mpi4py, is not among the next libraries. */
static void *find_anywhere(const char *symbol, void *own)
{
    for (int index = 0;; index++) {
        struct search search = {index, ""};
        if (!dl_iterate_phdr(find_path, &search))
            return NULL;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        void *found = library ? dlsym(library, symbol) : NULL;
        Dl_info theirs, ours;
        if (found && dladdr(found, &theirs) && dladdr(own, &ours) && theirs.dli_fbase != ours.dli_fbase)
            return found;
        if (library)
            dlclose(library);
    }
}

static function *find_next(function **next, const char *symbol)
{
    int before = errno;
    union { void *address; function *call; } found = {dlsym(RTLD_NEXT, symbol)};
    if (!found.address)
        found.address = find_anywhere(symbol, next);
    dlerror();
    errno = before;
    __atomic_store_n(next, found.call, __ATOMIC_RELAXED);
    return found.call;
}

struct call {
    const char *name;
    size_t length;
};

/* It also runs if an error handler throws an exception. */
static inline void leave(const struct call *call)
{
    if (--depth == 0)
        pm_end_n(call->name, call->length);
}

#define REGION(text, symbol)                                                       \
    int symbol(PARAMETERS)                                                         \
    {                                                                              \
        static function *known;                                                    \
        function *next = __atomic_load_n(&known, __ATOMIC_RELAXED);                \
        if (!next && (next = find_next(&known, #symbol)))                          \
            pm_internal_annotate(ANNOTATION);                                      \
        if (!next)                                                                 \
            return NO_MPI;                                                         \
        struct call call __attribute__((cleanup(leave))) = {text, sizeof text - 1}; \
        if (depth++ == 0)                                                          \
            pm_internal_begin(call.name, call.length);                             \
        return next(ARGUMENTS);                                                    \
    }

/* A rank that computes before its first wait is a worker too, so measuring starts with MPI. */
#define START(text, symbol)                          \
    int symbol(PARAMETERS)                           \
    {                                                \
        static function *known;                      \
        function *next = find_next(&known, #symbol); \
        int status = next ? next(ARGUMENTS) : NO_MPI; \
        pm_internal_annotate(0);                     \
        return status;                               \
    }

/* C, with large counts too; mpif.h and `use mpi`, as compilers spell them; and `use mpi_f08`. */
#define BINDINGS(KIND, Mixed, lower, UPPER)        \
    KIND("MPI_" #Mixed, MPI_##Mixed)               \
    KIND("MPI_" #Mixed, MPI_##Mixed##_c)           \
    KIND("MPI_" #Mixed, mpi_##lower)               \
    KIND("MPI_" #Mixed, mpi_##lower##_)            \
    KIND("MPI_" #Mixed, mpi_##lower##__)           \
    KIND("MPI_" #Mixed, MPI_##UPPER)               \
    KIND("MPI_" #Mixed, mpi_##lower##_f08_)        \
    KIND("MPI_" #Mixed, mpi_##lower##_f08ts_)      \
    KIND("MPI_" #Mixed, mpi_##lower##_f08ts_large_)

BINDINGS(START, Init, init, INIT)
BINDINGS(START, Init_thread, init_thread, INIT_THREAD)

/* Not MPI_Test* or MPI_Iprobe, which programs spin on. */
BINDINGS(REGION, Send, send, SEND)
BINDINGS(REGION, Ssend, ssend, SSEND)
BINDINGS(REGION, Bsend, bsend, BSEND)
BINDINGS(REGION, Rsend, rsend, RSEND)
BINDINGS(REGION, Recv, recv, RECV)
BINDINGS(REGION, Mrecv, mrecv, MRECV)
BINDINGS(REGION, Sendrecv, sendrecv, SENDRECV)
BINDINGS(REGION, Sendrecv_replace, sendrecv_replace, SENDRECV_REPLACE)
BINDINGS(REGION, Probe, probe, PROBE)
BINDINGS(REGION, Mprobe, mprobe, MPROBE)
BINDINGS(REGION, Wait, wait, WAIT)
BINDINGS(REGION, Waitall, waitall, WAITALL)
BINDINGS(REGION, Waitany, waitany, WAITANY)
BINDINGS(REGION, Waitsome, waitsome, WAITSOME)
BINDINGS(REGION, Barrier, barrier, BARRIER)
BINDINGS(REGION, Bcast, bcast, BCAST)
BINDINGS(REGION, Gather, gather, GATHER)
BINDINGS(REGION, Gatherv, gatherv, GATHERV)
BINDINGS(REGION, Scatter, scatter, SCATTER)
BINDINGS(REGION, Scatterv, scatterv, SCATTERV)
BINDINGS(REGION, Allgather, allgather, ALLGATHER)
BINDINGS(REGION, Allgatherv, allgatherv, ALLGATHERV)
BINDINGS(REGION, Alltoall, alltoall, ALLTOALL)
BINDINGS(REGION, Alltoallv, alltoallv, ALLTOALLV)
BINDINGS(REGION, Alltoallw, alltoallw, ALLTOALLW)
BINDINGS(REGION, Reduce, reduce, REDUCE)
BINDINGS(REGION, Allreduce, allreduce, ALLREDUCE)
BINDINGS(REGION, Reduce_scatter, reduce_scatter, REDUCE_SCATTER)
BINDINGS(REGION, Reduce_scatter_block, reduce_scatter_block, REDUCE_SCATTER_BLOCK)
BINDINGS(REGION, Scan, scan, SCAN)
BINDINGS(REGION, Exscan, exscan, EXSCAN)
BINDINGS(REGION, Neighbor_allgather, neighbor_allgather, NEIGHBOR_ALLGATHER)
BINDINGS(REGION, Neighbor_allgatherv, neighbor_allgatherv, NEIGHBOR_ALLGATHERV)
BINDINGS(REGION, Neighbor_alltoall, neighbor_alltoall, NEIGHBOR_ALLTOALL)
BINDINGS(REGION, Neighbor_alltoallv, neighbor_alltoallv, NEIGHBOR_ALLTOALLV)
BINDINGS(REGION, Neighbor_alltoallw, neighbor_alltoallw, NEIGHBOR_ALLTOALLW)
BINDINGS(REGION, Win_fence, win_fence, WIN_FENCE)
BINDINGS(REGION, Win_wait, win_wait, WIN_WAIT)
BINDINGS(REGION, Win_complete, win_complete, WIN_COMPLETE)
BINDINGS(REGION, Win_unlock, win_unlock, WIN_UNLOCK)
BINDINGS(REGION, Win_unlock_all, win_unlock_all, WIN_UNLOCK_ALL)
BINDINGS(REGION, Win_flush, win_flush, WIN_FLUSH)
BINDINGS(REGION, Win_flush_all, win_flush_all, WIN_FLUSH_ALL)
BINDINGS(REGION, File_read, file_read, FILE_READ)
BINDINGS(REGION, File_read_all, file_read_all, FILE_READ_ALL)
BINDINGS(REGION, File_read_at, file_read_at, FILE_READ_AT)
BINDINGS(REGION, File_read_at_all, file_read_at_all, FILE_READ_AT_ALL)
BINDINGS(REGION, File_write, file_write, FILE_WRITE)
BINDINGS(REGION, File_write_all, file_write_all, FILE_WRITE_ALL)
BINDINGS(REGION, File_write_at, file_write_at, FILE_WRITE_AT)
BINDINGS(REGION, File_write_at_all, file_write_at_all, FILE_WRITE_AT_ALL)
