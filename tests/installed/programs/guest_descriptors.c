/* The host starts without standard input, then closes all descriptors and takes their numbers. */
#include "check.h"

#include <fcntl.h>

enum { FILES = 200 };

int main(void)
{
    char path[4096], text[16];
    close(0);
    CHECK(pm_init() == 1 && pm_begin("before") == PM_OK && pm_end("before") == PM_OK);
    CHECK(read(0, text, sizeof text) < 0 && errno == EBADF);
    unsigned long long energy = pm_get_energy();
    nap(100);

    snprintf(path, sizeof path, "%s/own", getenv("PMLIB_SYSROOT"));
    int own = open(path, O_RDWR | O_CREAT, 0600);
    CHECK(own == 0 && write(own, "7\n", 2) == 2);
    for (int number = 3; number < FILES; number++)
        CHECK(dup2(own, number) == number);
    nap(20);
    CHECK(pm_get_energy() == energy);
    set_file("/sys/cray/pm_counters/energy", "12044825200 J");
    CHECK(pm_get_energy() == 12044825200);
    PAIR("after");
    nap(1500);
    pm_close();
    CHECK(pm_finish() == PM_OK);

    for (int number = 3; number < FILES; number++)
        CHECK(lseek(number, 0, SEEK_END) == 2);
    return 0;
}
