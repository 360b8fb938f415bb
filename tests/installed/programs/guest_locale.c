/* The host has a locale with a decimal comma, and keeps it. */
#include "check.h"

#include <locale.h>

int main(void)
{
    CHECK(setlocale(LC_ALL, "de_DE") && *localeconv()->decimal_point == ',');
    CHECK(pm_begin("komma") == PM_OK && pm_add_work("site", 1234.5) == PM_OK);
    nap(200);
    CHECK(pm_end("komma") == PM_OK && pm_finish() == PM_OK);
    CHECK(*localeconv()->decimal_point == ',');
    return 0;
}
