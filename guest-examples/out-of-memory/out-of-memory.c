// Takes memory, a mebibyte at a time, and fails when it is refused more.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB (1 << 20)

int main(void) {
    // Volatile, or the compiler would drop allocations that nothing reads.
    char *volatile block;
    int taken_mib = 0;
    for (; (block = malloc(MIB)); taken_mib++) memset(block, 1, MIB);
    fprintf(stderr, "no more memory after %d MiB\n", taken_mib);
    return 1;
}
