// A small toolbox for tests and experiments: `tool COMMAND [ARG...] [; COMMAND [ARG...]]...`
//
// Commands are separated by an argument that is just `;`, and run in order. The first that fails
// prints `tool: WHAT: ERROR` on stderr and exits 1. A misused command exits 2.
//
//   echo [WORD...]     the words and a newline, on stdout
//   err [WORD...]      the same on stderr
//   env [NAME...]      every variable as NAME=VALUE, or the values of those named; one a line
//   args               the whole of argv, argv[0] included; one a line
//   cat [FILE...]      the files, or stdin
//   write FILE TEXT    makes TEXT the file's contents, with no newline added
//   append FILE TEXT   adds TEXT to the file
//   cp FROM TO         copies a file
//   mkdir FOLDER       makes a folder
//   rm PATH            removes a file or an empty folder
//   ls FOLDER          the names in it, sorted, without `.` and `..`; one a line
//   sleep MS           sleeps
//   spin [MILLIONS]    computes for ever, or for that many million rounds and prints the result
//   exit CODE          exits
//   trap               executes `unreachable`
//   alloc MIB          takes that much memory, writes to all of it, and keeps it
//   flood [BYTES]      writes lines of 63 `x` and a newline on stdout: for ever, or exactly BYTES
//   io FILE BLOCKS     writes that many 4 KiB blocks, reads them back, and prints `BLOCKS blocks`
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

#define MIB (1 << 20)
#define BLOCK_BYTES 4096
#define LINE_BYTES 64
#define ANY 0x7fffffff

extern char **environ;
static char **whole_argv;
static char buffer[64 << 10];

static _Noreturn void fail(const char *what) {
    fprintf(stderr, "tool: %s: %s\n", what, strerror(errno));
    exit(1);
}

static _Noreturn void misused(const char *what) {
    fprintf(stderr, "tool: cannot make sense of \"%s\"; tool.c lists the commands\n", what);
    exit(2);
}

static uint64_t number(const char *text) {
    char *rest;
    uint64_t value = strtoull(text, &rest, 10);
    if (rest == text || *rest) misused(text);
    return value;
}

static int open_file(const char *path, int flags) {
    int file = open(path, flags, 0644);
    if (file < 0) fail(path);
    return file;
}

static void write_all(int file, const char *name, const char *bytes, size_t count) {
    while (count > 0) {
        ssize_t written = write(file, bytes, count);
        if (written < 0) fail(name);
        bytes += written;
        count -= written;
    }
}

static void copy(int from, const char *from_name, int to, const char *to_name) {
    for (ssize_t count; (count = read(from, buffer, sizeof buffer)) != 0;) {
        if (count < 0) fail(from_name);
        write_all(to, to_name, buffer, count);
    }
    close(from);
}

static void put_text(const char *path, int flags, const char *text) {
    int file = open_file(path, O_WRONLY | O_CREAT | flags);
    write_all(file, path, text, strlen(text));
    close(file);
}

static void put_words(FILE *stream, int count, char **words) {
    for (int i = 0; i < count; i++) fprintf(stream, i ? " %s" : "%s", words[i]);
    fputc('\n', stream);
}

#define COMMAND(name) static void run_##name(__attribute__((unused)) int count, __attribute__((unused)) char **args)

COMMAND(echo) { put_words(stdout, count, args); }
COMMAND(err) { put_words(stderr, count, args); }
COMMAND(write) { put_text(args[0], O_TRUNC, args[1]); }
COMMAND(append) { put_text(args[0], O_APPEND, args[1]); }
COMMAND(exit) { exit(number(args[0])); }
COMMAND(trap) { __builtin_trap(); }

COMMAND(env) {
    if (count == 0)
        for (char **entry = environ; *entry; entry++) puts(*entry);
    for (int i = 0; i < count; i++) puts(getenv(args[i]) ? getenv(args[i]) : "");
}

COMMAND(args) {
    for (char **arg = whole_argv; *arg; arg++) puts(*arg);
}

COMMAND(cat) {
    if (count == 0) copy(STDIN_FILENO, "stdin", STDOUT_FILENO, "stdout");
    for (int i = 0; i < count; i++) copy(open_file(args[i], O_RDONLY), args[i], STDOUT_FILENO, "stdout");
}

COMMAND(cp) {
    int from = open_file(args[0], O_RDONLY);
    int to = open_file(args[1], O_WRONLY | O_CREAT | O_TRUNC);
    copy(from, args[0], to, args[1]);
    close(to);
}

COMMAND(mkdir) {
    if (mkdir(args[0], 0755) != 0) fail(args[0]);
}

COMMAND(rm) {
    if (remove(args[0]) != 0) fail(args[0]);
}

COMMAND(ls) {
    struct dirent **entries;
    int found = scandir(args[0], &entries, NULL, alphasort);
    if (found < 0) fail(args[0]);
    for (int i = 0; i < found; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) puts(name);
    }
}

COMMAND(sleep) {
    uint64_t ms = number(args[0]);
    if (nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL) != 0) fail("sleep");
}

COMMAND(spin) {
    uint64_t state = 1;
    for (uint64_t rounds = count ? number(args[0]) * 1000000 : UINT64_MAX; rounds > 0; rounds--) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    printf("%llu\n", (unsigned long long)state);
}

COMMAND(alloc) {
    for (uint64_t left = number(args[0]); left > 0; left--) {
        // Volatile, or the compiler would drop an allocation that nothing reads.
        char *volatile block = malloc(MIB);
        if (!block) fail("alloc");
        memset(block, 1, MIB);
    }
}

COMMAND(flood) {
    memset(buffer, 'x', sizeof buffer);
    for (size_t end = LINE_BYTES; end <= sizeof buffer; end += LINE_BYTES) buffer[end - 1] = '\n';
    for (uint64_t left = count ? number(args[0]) : UINT64_MAX; left > 0;) {
        size_t chunk = left < sizeof buffer ? left : sizeof buffer;
        write_all(STDOUT_FILENO, "stdout", buffer, chunk);
        left -= chunk;
    }
}

COMMAND(io) {
    uint64_t blocks = number(args[1]);
    int file = open_file(args[0], O_RDWR | O_CREAT | O_TRUNC);
    for (uint64_t block = 0; block < blocks; block++) {
        memcpy(buffer, &block, sizeof block);
        write_all(file, args[0], buffer, BLOCK_BYTES);
    }
    if (lseek(file, 0, SEEK_SET) != 0) fail(args[0]);
    for (uint64_t block = 0; block < blocks; block++) {
        errno = EIO; // What to report if the read succeeds with the wrong bytes.
        if (read(file, buffer, BLOCK_BYTES) != BLOCK_BYTES || memcmp(buffer, &block, sizeof block) != 0) fail(args[0]);
    }
    close(file);
    printf("%llu blocks\n", (unsigned long long)blocks);
}

static const struct {
    const char *name;
    int args_min, args_max;
    void (*run)(int count, char **args);
} commands[] = {
    {"echo", 0, ANY, run_echo}, {"err", 0, ANY, run_err},   {"env", 0, ANY, run_env},
    {"args", 0, ANY, run_args}, {"cat", 0, ANY, run_cat},   {"write", 2, 2, run_write},
    {"append", 2, 2, run_append}, {"cp", 2, 2, run_cp},     {"mkdir", 1, 1, run_mkdir},
    {"rm", 1, 1, run_rm},       {"ls", 1, 1, run_ls},       {"sleep", 1, 1, run_sleep},
    {"spin", 0, 1, run_spin},   {"exit", 1, 1, run_exit},   {"trap", 0, 0, run_trap},
    {"alloc", 1, 1, run_alloc}, {"flood", 0, 1, run_flood}, {"io", 2, 2, run_io},
};

static void run(const char *name, int count, char **args) {
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(name, commands[i].name) != 0) continue;
        if (count < commands[i].args_min || count > commands[i].args_max) break;
        commands[i].run(count, args);
        if (fflush(stdout) != 0) fail("stdout");
        return;
    }
    misused(name);
}

int main(int argc, char **argv) {
    whole_argv = argv;
    for (int start = 1, end; start < argc; start = end + 1) {
        for (end = start; end < argc && strcmp(argv[end], ";") != 0;) end++;
        if (end > start) run(argv[start], end - start - 1, argv + start + 1);
    }
    return 0;
}
