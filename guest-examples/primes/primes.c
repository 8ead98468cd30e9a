// Counts the primes in this pod's share of 0..LIMIT: `primes LIMIT PODS`.
//
// Pod number JOB_COMPLETION_INDEX of PODS sieves its own range and prints `FROM TO COUNT`, with TO
// excluded. The counts of all pods add up to the number of primes below LIMIT.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIMIT_MAX 1000000000000
#define PODS_MAX 1000000
// The square root of LIMIT_MAX: every composite in range has a factor no larger.
#define FACTOR_MAX 1000000
// The numbers sieved at a time, few enough to stay in the processor's cache.
#define WINDOW (1 << 18)

static uint32_t factors[FACTOR_MAX / 10];
static size_t factor_count;

static void find_factors(uint64_t to) {
    static bool composite[FACTOR_MAX + 1];
    for (uint64_t n = 2; n * n < to; n++) {
        if (composite[n]) continue;
        factors[factor_count++] = n;
        for (uint64_t multiple = n * n; multiple <= FACTOR_MAX; multiple += n) composite[multiple] = true;
    }
}

static uint32_t count_window(uint64_t from, uint32_t length) {
    static bool composite[WINDOW];
    memset(composite, 0, length);
    for (size_t i = 0; i < factor_count; i++) {
        uint32_t factor = factors[i];
        uint64_t square = (uint64_t)factor * factor;
        if (square >= from + length) break;
        uint32_t at = square > from ? square - from : (factor - from % factor) % factor;
        for (; at < length; at += factor) composite[at] = true;
    }
    uint32_t count = 0;
    for (uint32_t at = 0; at < length; at++) count += !composite[at];
    return count;
}

int main(int argc, char **argv) {
    const char *index_text = getenv("JOB_COMPLETION_INDEX");
    uint64_t index = index_text ? strtoull(index_text, NULL, 10) : 0;
    uint64_t limit = argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t pods = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    if (limit == 0 || limit > LIMIT_MAX || pods > PODS_MAX || index >= pods) {
        fputs("usage: primes LIMIT PODS, with LIMIT up to 10^12 and JOB_COMPLETION_INDEX below PODS\n", stderr);
        return 2;
    }
    uint64_t from = limit * index / pods, to = limit * (index + 1) / pods;
    find_factors(to);
    uint64_t count = 0;
    for (uint64_t start = from < 2 ? 2 : from; start < to; start += WINDOW)
        count += count_window(start, to - start < WINDOW ? to - start : WINDOW);
    printf("%llu %llu %llu\n", (unsigned long long)from, (unsigned long long)to, (unsigned long long)count);
    return 0;
}
