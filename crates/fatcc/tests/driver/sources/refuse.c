// Runs a command in a sandbox that refuses observation: `refuse listener|seccomp|memory COMMAND...`.
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **args) {
    // WSL 2 has a listener of its own, and the kernel allows only one.
    int listens = !strcmp(args[1], "listener");
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, listens ? SYS_reboot : !strcmp(args[1], "seccomp") ? SYS_seccomp : SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, listens ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &(struct sock_fprog){4, code});
    if (listener < 0) return 125;
    if (listens) fcntl(listener, F_SETFD, 0);
    return execvp(args[2], args + 2);
}
