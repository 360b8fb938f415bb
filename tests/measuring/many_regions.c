/* Two threads each pass 40 times through 10,000 regions, five times a second. */
#define _GNU_SOURCE
#include <pm_lib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *work(void *unused) {
    for (int pass = 0; pass < 40; pass++) {
        for (int region = 0; region < 10000; region++) {
            char name[16];
            snprintf(name, sizeof name, "k%d", region);
            if (pm_begin(name) || pm_end(name)) fprintf(stderr, "%s\n", pm_error_message()), exit(1);
        }
        usleep(200000);
    }
    return unused;
}

int main(void) {
    pthread_t other;
    if (pthread_create(&other, NULL, work, NULL)) return 1;
    work(NULL);
    pthread_join(other, NULL);
    return pm_finish() != 0;
}
