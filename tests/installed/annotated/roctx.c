/* Has regions of its own around ROCTx's. */
#define _DEFAULT_SOURCE
#include <stdint.h>
#include <unistd.h>

#include "pm_lib.h"

int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t range);

int main(void)
{
    pm_begin("own");
    roctxRangePushA("slow, seq = 4");
    usleep(600000);
    roctxRangePop();
    roctxRangeStop(roctxRangeStartA("copy"));
    return pm_end("own");
}
