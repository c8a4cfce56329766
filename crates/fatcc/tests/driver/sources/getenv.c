// Preloaded, it appends the name of each variable that a program looks up to the file LOG.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

char *getenv(const char *name) {
    int log = open(LOG, O_WRONLY | O_APPEND | O_CREAT, 0666);
    char line[512];
    (void)!write(log, line, snprintf(line, sizeof line, "%s %s\n", program_invocation_short_name, name));
    close(log);
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}

char *secure_getenv(const char *name) { return getenv(name); }
