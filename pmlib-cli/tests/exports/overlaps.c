/* Two ranges that overlap each other and a region's end, and then a team of two workers. */
#define _DEFAULT_SOURCE
#include <pm_lib.h>
#include <unistd.h>

int main(void) {
    pm_begin("step");
    unsigned long long send = pm_range_begin("send");
    usleep(100000);
    unsigned long long receive = pm_range_begin("receive");
    usleep(500000);
    pm_range_end(send, NULL);
    pm_end("step");
    usleep(100000);
    pm_range_end(receive, NULL);

    pm_begin("solve");
#pragma omp parallel num_threads(2)
    {
        pm_begin("sweep");
        usleep(600000);
#pragma omp barrier
        pm_end("sweep");
    }
    pm_end("solve");
    return pm_finish();
}
