// Counts for ever. The runner ends it when its fuel is gone.
#include <stdio.h>

int main(void) {
    puts("counting until the fuel runs out");
    fflush(stdout);
    for (volatile unsigned count = 0;; count++) {}
}
