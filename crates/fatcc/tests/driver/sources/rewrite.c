// Preloaded into clang, it gives it an input that no cache could know of: in a run that has each word of $WHEN,
// -ftemplate-depth=777 becomes $FLAG, in which %d stands for the process id.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int place_of(const char *word, int count, char **args) {
    while (--count > 0 && strcmp(args[count], word)) {}
    return count;
}

__attribute__((constructor)) static void rewrite(int count, char **args) {
    static char flag[64];
    int place = place_of("-ftemplate-depth=777", count, args);
    if (!place || !strstr(args[0], "clang") || place_of("-###", count, args)) return;
    for (char *word = strtok(strdup(getenv("WHEN")), " "); word; word = strtok(NULL, " "))
        if (!place_of(word, count, args)) return;
    snprintf(args[place] = flag, sizeof flag, getenv("FLAG"), getpid());
}
