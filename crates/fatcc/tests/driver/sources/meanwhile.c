// meanwhile FILE COMMAND PROGRAM ARGS: runs a program, and a shell's command while the program waits to open FILE.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **args) {
    sigset_t opened, before;
    sigemptyset(&opened);
    sigaddset(&opened, SIGIO);
    sigprocmask(SIG_BLOCK, &opened, &before);
    int file = open(args[1], O_RDONLY | O_CLOEXEC), status;
    if (count < 4 || fcntl(file, F_SETLEASE, F_WRLCK)) return 101;
    if (!fork()) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return execvp(args[3], args + 3);
    }
    if (sigtimedwait(&opened, NULL, &(struct timespec){60}) < 0 || system(args[2])) return 102;
    close(file);
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 103;
}
