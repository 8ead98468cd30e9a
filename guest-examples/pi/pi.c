// Prints pi rounded to DIGITS significant digits (default 2000): `pi [DIGITS]`.
//
// Machin's formula, pi = 16 atan(1/5) - 4 atan(1/239), in fixed point. A number is an array of
// base-10^9 limbs, most significant first; limb 0 is the whole part.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define BASE 1000000000
#define LIMB_DIGITS 9
// Each term is cut off at the last limb, and these absorb the sum of those errors.
#define GUARD_LIMBS 4
#define DIGITS_MAX 1000000

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fputs("pi: out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

// Adds factor * atan(1/x) to `sum`, leaving the carries for later.
static void add_arctangent(int64_t *sum, size_t limbs, int factor, uint64_t x) {
    uint32_t *power = allocate(limbs, sizeof *power);
    power[0] = abs(factor) * x;
    int sign = factor < 0 ? -1 : 1;
    size_t first = 0; // The limbs of `power` before this one are zero.
    for (uint64_t odd = 1; first < limbs; odd += 2, sign = -sign) {
        uint64_t power_rest = 0, term_rest = 0;
        for (size_t i = first; i < limbs; i++) {
            power_rest = power_rest * BASE + power[i];
            power[i] = power_rest / (x * x);
            power_rest %= x * x;
            term_rest = term_rest * BASE + power[i];
            sum[i] += sign * (int64_t)(term_rest / odd);
            term_rest %= odd;
        }
        while (first < limbs && power[first] == 0) first++;
    }
    free(power);
}

static void carry(int64_t *sum, size_t limbs) {
    for (size_t i = limbs - 1; i > 0; i--) {
        int64_t limb = (sum[i] % BASE + BASE) % BASE;
        sum[i - 1] += (sum[i] - limb) / BASE;
        sum[i] = limb;
    }
}

int main(int argc, char **argv) {
    char *rest = "";
    long digits = argc > 1 ? strtol(argv[1], &rest, 10) : 2000;
    if (argc > 2 || *rest || digits < 1 || digits > DIGITS_MAX) {
        fprintf(stderr, "usage: pi [DIGITS], with 1 to %d digits\n", DIGITS_MAX);
        return 2;
    }
    size_t decimals = digits - 1;
    size_t limbs = 1 + decimals / LIMB_DIGITS + GUARD_LIMBS;
    int64_t *sum = allocate(limbs, sizeof *sum);
    add_arctangent(sum, limbs, 16, 5);
    add_arctangent(sum, limbs, -4, 239);

    // Adding 5 to the first decimal that is dropped rounds the last one that is kept.
    int64_t half = BASE / 2;
    for (size_t i = 0; i < decimals % LIMB_DIGITS; i++) half /= 10;
    sum[1 + decimals / LIMB_DIGITS] += half;
    carry(sum, limbs);

    char *text = allocate(limbs, LIMB_DIGITS);
    for (size_t i = 1; i < limbs; i++) sprintf(text + (i - 1) * LIMB_DIGITS, "%09d", (int)sum[i]);
    printf("%d%s%.*s\n", (int)sum[0], decimals ? "." : "", (int)decimals, text);
    return 0;
}
