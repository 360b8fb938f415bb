/* The reader's program, also built as ./app. */
#include <pm_lib.h>
#include <unistd.h>

int main(void)
{
    pm_begin("step");
    pm_begin("collide");
    sleep(1);
    pm_end("collide");
    pm_end("step");
    return pm_finish();
}
