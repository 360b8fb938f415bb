/* Linked with the static archive before -lm: the program still gets the C library's functions. */
#include "check.h"

#include <dlfcn.h>
#include <math.h>

int main(void)
{
    double (*theirs)(double);
    *(void **)&theirs = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    for (volatile double x = 0.37; x < 30000; x += 0.37)
        CHECK(cbrt(x) == theirs(x));
    volatile double negative = -1;
    errno = 0;
    CHECK(isnan(sqrt(negative)) && errno == EDOM);

    setenv("PMLIB_BACKENDS", "sim", 1);
    CHECK(pm_init() == 1 && pm_get_power() >= 100);
    return 0;
}
