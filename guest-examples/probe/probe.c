// Sleeps and exits as told, to script a Job's successes and failures.
//
// Each argument is a rule, `INDEX:SLEEP_MS:EXIT_CODE[:N]`. The first rule whose INDEX is `*` or
// this pod's JOB_COMPLETION_INDEX applies: sleep, then exit with the code. With no such rule, the
// probe exits 0 at once.
//
// A rule with N applies to its first N starts and is skipped afterwards. Starts are counted in
// files under /state, so mount one writable folder there for all the Job's pods. Without it, every
// start is a first one.
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Takes one of a rule's turns. Creating a file is atomic, so no two pods take the same one.
static bool take_turn(int rule, unsigned turns) {
    if (access("/state", F_OK) != 0) return turns > 0;
    for (unsigned turn = 0; turn < turns; turn++) {
        char path[64];
        snprintf(path, sizeof path, "/state/rule-%d-start-%u", rule, turn);
        if (open(path, O_WRONLY | O_CREAT | O_EXCL, 0644) >= 0) return true;
        if (errno != EEXIST) {
            perror(path);
            exit(2);
        }
    }
    return false;
}

int main(int argc, char **argv) {
    const char *index = getenv("JOB_COMPLETION_INDEX");
    for (int rule = 1; rule < argc; rule++) {
        char wanted[16];
        unsigned sleep_ms, exit_code, turns;
        int fields = sscanf(argv[rule], "%15[0-9*]:%u:%u:%u", wanted, &sleep_ms, &exit_code, &turns);
        if (fields < 3) {
            fprintf(stderr, "probe: \"%s\" is not INDEX:SLEEP_MS:EXIT_CODE[:N]\n", argv[rule]);
            return 2;
        }
        bool matches = strcmp(wanted, "*") == 0 || (index && strcmp(wanted, index) == 0);
        if (!matches || (fields == 4 && !take_turn(rule, turns))) continue;
        if (sleep_ms > 0) nanosleep(&(struct timespec){sleep_ms / 1000, sleep_ms % 1000 * 1000000}, NULL);
        return exit_code;
    }
    return 0;
}
