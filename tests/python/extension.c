/* A Python driver's compiled part. */
#include "pm_lib.h"

int solve(void) { return pm_begin("solver") | pm_end("solver"); }
