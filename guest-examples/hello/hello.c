// Prints one line with the pod's index.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    const char *index = getenv("JOB_COMPLETION_INDEX");
    printf("hello from pod %s\n", index ? index : "0");
    return 0;
}
