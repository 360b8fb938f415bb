/* What an adapter adds to a begin and an end. Each is called as its runtime would call it. */
#include "harness.h"

#include <dlfcn.h>
#include <string.h>

#define BATCH 2000

typedef void (*function)();
static function kokkos_begin, kokkos_end, roctx_push, roctx_pop, barrier, nvtx[16], ompt[8];

/* The adapter passes its calls on to this one. */
int MPI_Barrier(void) { return 0; }

static function find(const char *adapter, const char *symbol)
{
    char path[4096];
    require(getenv("PMLIB_PREFIX") != NULL, "PMLIB_PREFIX must name an installed tree");
    snprintf(path, sizeof path, "%s/lib/libpmlib_adapter_%s.so", getenv("PMLIB_PREFIX"), adapter);
    void *library = dlopen(path, RTLD_NOW);
    require(library && dlsym(library, symbol), path);
    return (function)dlsym(library, symbol);
}

static int nvtx_module(int module, function ***table, unsigned *count)
{
    static function *slots[16];
    for (*count = 0; *count < 16; ++*count)
        slots[*count] = &nvtx[*count];
    *table = slots;
    return module == 1;
}

static void *nvtx_callbacks(void)
{
    static struct { size_t size; void *module; } callbacks = {16, nvtx_module};
    return &callbacks;
}

static void ompt_set(int event, function callback) { ompt[event] = callback; }
static void *ompt_look_up(void) { return ompt_set; }

TIMED(direct, BATCH, pm_begin("propagate"); pm_end("propagate"))
TIMED(kokkos, BATCH, kokkos_begin("propagate", 0, NULL); kokkos_end(0L))
TIMED(nvtx_plain, BATCH, nvtx[9]("propagate"); nvtx[11]())
TIMED(nvtx_pytorch, BATCH, nvtx[9]("aten::addmm, seq = 4711, op_id = 815"); nvtx[11]())
TIMED(roctx, BATCH, roctx_push("propagate"); roctx_pop())
TIMED(openmp, BATCH, ompt[3](NULL, NULL, NULL, 2, 0, direct); ompt[4](NULL, NULL, 0, NULL))
TIMED(mpi, BATCH, barrier(NULL))

int main(void)
{
    setenv("PMLIB_BACKENDS", "sim", 1);
    setenv("PMLIB_REPORT", "none", 1);
    kokkos_begin = find("kokkos", "kokkosp_begin_parallel_for");
    kokkos_end = find("kokkos", "kokkosp_end_parallel_for");
    roctx_push = find("roctx", "roctxRangePushA");
    roctx_pop = find("roctx", "roctxRangePop");
    barrier = find("mpi", "MPI_Barrier");
    find("nvtx", "InitializeInjectionNvtx2")(nvtx_callbacks);
    ((function *(*)())find("openmp", "ompt_start_tool"))(0, "")[0](ompt_look_up, 0, NULL);
    struct bench cases[] = {
        {.name = "pm_begin and pm_end", .time = direct},
        {.name = "a Kokkos kernel", .time = kokkos, .goal = 2},
        {.name = "an NVTX push and pop", .time = nvtx_plain, .goal = 2},
        {.name = "the same with PyTorch's suffixes", .time = nvtx_pytorch, .goal = 2},
        {.name = "a ROCTx push and pop", .time = roctx, .goal = 2},
        {.name = "an OpenMP parallel region", .time = openmp, .goal = 2},
        {.name = "a blocking MPI call", .time = mpi, .goal = 2},
        {0},
    };
    compare("Adapters", "baselines", cases, 2000);
    return pm_finish();
}
