// A guest that attacks its sandbox: `hostile ATTACK [ARG...] [; ATTACK [ARG...]]...`
//
// spec/sandbox.md says how each attack ends. One that is refused prints `ATTACK: ERRNO`, one that
// is not prints `ATTACK: ok`, and the next one runs. The exit code is 1 if the last was refused.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <wasi/api.h>

#define PAGE_BYTES 65536
#define ATTACK(name) static int name(char **args __attribute__((unused)))

static char block[PAGE_BYTES];
static volatile uint64_t sink;

// Attacks on time.

ATTACK(spin) {
    for (;;) sink++;
}

// Every load misses the cache, so a unit of fuel buys far more time than usual.
ATTACK(miss_cache) {
    const uint32_t count = 16 << 20;
    volatile uint32_t *next = malloc(count * sizeof *next);
    if (!next) return -1;
    for (uint32_t i = 0; i < count; i++) next[i] = (i * 1664525 + 1013904223) % count;
    for (uint32_t i = 0;;) i = next[i];
}

ATTACK(sleep_long) {
    for (;;) sleep(1000000);
}

ATTACK(sleep_briefly) {
    for (;;) nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
}

ATTACK(call_clock) {
    for (struct timespec now;;) clock_gettime(CLOCK_MONOTONIC, &now);
}

ATTACK(call_stat) {
    for (struct stat status;;) stat("/tmp/absent", &status);
}

ATTACK(call_random) {
    for (;;) sink = __wasi_random_get((uint8_t *)block, sizeof block);
}

// Attacks on memory.

ATTACK(grow_memory) {
    for (;;) {
        size_t first_page = __builtin_wasm_memory_grow(0, 16);
        if (first_page == SIZE_MAX) return errno = ENOMEM, -1;
        memset((char *)(first_page * PAGE_BYTES), 1, 16 * PAGE_BYTES);
    }
}

// It has no variable in the guest's own stack, so the host's is the one that overflows.
static __attribute__((noinline)) uint64_t descend(uint64_t depth) {
    return depth ? descend(depth - 1) ^ sink * depth : 0;
}

ATTACK(recurse) {
    sink = descend(UINT64_MAX);
    return 0;
}

// Fails if any byte of fresh memory or of `block` is set, and then sets them all for the next pod.
ATTACK(scavenge) {
    volatile char *regions[] = {block, (char *)(__builtin_wasm_memory_grow(0, 1) * PAGE_BYTES)};
    for (int region = 0; region < 2; region++) {
        for (int i = 0; i < PAGE_BYTES; i++) {
            if (regions[region][i]) return errno = EEXIST, -1;
            regions[region][i] = 1;
        }
    }
    return 0;
}

// Attacks on storage.

ATTACK(flood) {
    memset(block, 'x', sizeof block);
    for (;;) sink = write(STDOUT_FILENO, block, sizeof block);
}

ATTACK(fill) {
    int file = open(args[0], O_WRONLY | O_CREAT, 0666);
    while (file >= 0 && write(file, block, sizeof block) >= 0) {}
    return -1;
}

ATTACK(many_files) {
    for (int i = 0; i < 1000000; i++) {
        snprintf(block, sizeof block, "%s/%d", args[0], i);
        int file = open(block, O_WRONLY | O_CREAT, 0666);
        if (file < 0) return -1;
        close(file);
    }
    return 0;
}

// `put FILE OFFSET` writes one byte there.
ATTACK(put) {
    int file = open(args[0], O_WRONLY | O_CREAT, 0666);
    if (file < 0 || pwrite(file, "x", 1, atoll(args[1])) < 0) return -1;
    return close(file);
}

ATTACK(resize) {
    int file = open(args[0], O_WRONLY | O_CREAT, 0666);
    if (file < 0 || ftruncate(file, atoll(args[1])) < 0) return -1;
    return close(file);
}

// Attacks on files.

ATTACK(many_descriptors) {
    int count = 0;
    while (open(args[0], O_RDONLY) >= 0) count++;
    int error = errno;
    printf("%d open\n", count);
    return errno = error, -1;
}

static int held;

ATTACK(hold) { return held = open(args[0], O_RDONLY); }
ATTACK(release) { return close(held); }
ATTACK(touch_held) { return futimens(held, (struct timespec[2]){{.tv_sec = 1}, {.tv_sec = 1}}); }
ATTACK(touch) { return utimensat(AT_FDCWD, args[0], (struct timespec[2]){{.tv_sec = 1}, {.tv_sec = 1}}, 0); }
ATTACK(make_symlink) { return symlink(args[0], args[1]); }
ATTACK(make_link) { return link(args[0], args[1]); }
ATTACK(make_folder) { return mkdir(args[0], 0777); }
ATTACK(move) { return rename(args[0], args[1]); }
ATTACK(remove_file) { return unlink(args[0]); }
ATTACK(remove_folder) { return rmdir(args[0]); }

ATTACK(show) {
    int file = open(args[0], O_RDONLY);
    ssize_t length = file < 0 ? -1 : read(file, block, sizeof block);
    if (length < 0) return -1;
    printf("%.*s\n", (int)length, block);
    return close(file);
}

static const struct {
    const char *name;
    int arg_count;
    int (*run)(char **args);
} attacks[] = {
    {"spin", 0, spin},
    {"miss-cache", 0, miss_cache},
    {"sleep", 0, sleep_long},
    {"nap", 0, sleep_briefly},
    {"call-clock", 0, call_clock},
    {"call-stat", 0, call_stat},
    {"call-random", 0, call_random},
    {"grow", 0, grow_memory},
    {"recurse", 0, recurse},
    {"scavenge", 0, scavenge},
    {"flood", 0, flood},
    {"fill", 1, fill},
    {"many-files", 1, many_files},
    {"put", 2, put},
    {"resize", 2, resize},
    {"many-descriptors", 1, many_descriptors},
    {"hold", 1, hold},
    {"release", 0, release},
    {"touch-held", 0, touch_held},
    {"touch", 1, touch},
    {"symlink", 2, make_symlink},
    {"link", 2, make_link},
    {"mkdir", 1, make_folder},
    {"move", 2, move},
    {"unlink", 1, remove_file},
    {"rmdir", 1, remove_folder},
    {"show", 1, show},
};

static const char *errno_name(void) {
#define NAME(code) case code: return #code
    switch (errno) {
        NAME(EBUSY); NAME(EEXIST); NAME(EISDIR); NAME(ELOOP); NAME(EMFILE); NAME(ENOENT);
        NAME(ENOMEM); NAME(ENOSPC); NAME(ENOTDIR); NAME(EPERM); NAME(EROFS); NAME(EXDEV);
        default: return strerror(errno);
    }
}

int main(int argc, char **argv) {
    const size_t attack_count = sizeof attacks / sizeof *attacks;
    int refused = 0;
    for (int next = 1; next < argc;) {
        size_t i = 0;
        while (i < attack_count && strcmp(attacks[i].name, argv[next])) i++;
        if (i == attack_count || next + attacks[i].arg_count >= argc) {
            fprintf(stderr, "hostile: cannot understand `%s`\n", argv[next]);
            return 2;
        }
        refused = attacks[i].run(argv + next + 1) < 0;
        printf("%s: %s\n", attacks[i].name, refused ? errno_name() : "ok");
        fflush(stdout);
        next += attacks[i].arg_count + 2;
    }
    return refused;
}
