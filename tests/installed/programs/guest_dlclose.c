/* Unloads the library argv[1] while its helpers run, forks, and loads it again. */
#define pm_error_message() ""
#define PM_LIB_H
#include "check.h"

#include <dlfcn.h>

static void nothing(void) {}

int main(int argc, char **argv)
{
    for (int i = 0; i < 2; i++) {
        int (*init)(void), (*begin)(const char *), (*end)(const char *);
        void *library = dlopen(argv[argc - 1], RTLD_NOW);
        CHECK(library);
        *(void **)&init = dlsym(library, "pm_init");
        *(void **)&begin = dlsym(library, "pm_begin");
        *(void **)&end = dlsym(library, "pm_end");
        CHECK(init() && begin("plugin") == 0 && end("plugin") == 0);
        CHECK(dlclose(library) == 0);
        nap(300);
        in_child(nothing);
    }
    return 0;
}
