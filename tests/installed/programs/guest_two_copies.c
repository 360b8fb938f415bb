/* Has the static library, and loads the shared one as a plugin would. */
#include "check.h"

#include <dlfcn.h>

int main(int count, char **arguments)
{
    void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    int (*begin)(const char *), (*end)(const char *);
    const char *(*message)(void);
    CHECK(library);
    *(void **)&begin = dlsym(library, "pm_begin");
    *(void **)&end = dlsym(library, "pm_end");
    *(void **)&message = dlsym(library, "pm_error_message");
    CHECK(begin != pm_begin && pm_begin("main") == PM_OK);
    for (int call = 0; call < 3; call++)
        CHECK(begin("plugin") == PM_OK && end("plugin") == PM_OK);
    CHECK(end("other") == PM_ERROR_NESTING && strstr(message(), "innermost"));
    CHECK(pm_end("main") == PM_OK && pm_finish() == PM_OK);
    return 0;
}
