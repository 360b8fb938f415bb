/* Knows nothing of pmlib. The test knows its lines. */
#define _DEFAULT_SOURCE
#include <unistd.h>

__attribute__((noinline)) static int solve(void)
{
#pragma omp parallel num_threads(2)
    usleep(200000);
    return usleep(1000);
}

int main(void)
{
    int status = solve() | solve() | solve();
#pragma omp parallel num_threads(2)
    usleep(1000);
    return status;
}
