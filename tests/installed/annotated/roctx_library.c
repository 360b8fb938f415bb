/* Stands in for libroctx64, which Debian 12 lacks. It prints each call that reaches it. */
#include <stdint.h>
#include <stdio.h>

int roctxRangePushA(const char *name) { return printf("push %s\n", name) < 0; }
int roctxRangePop(void) { return puts("pop") < 0; }
uint64_t roctxRangeStartA(const char *name) { return printf("start %s\n", name) < 0 ? 0 : 77; }
void roctxRangeStop(uint64_t range) { printf("stop %d\n", (int)range); }
