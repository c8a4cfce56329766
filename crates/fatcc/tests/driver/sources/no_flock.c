// Preloaded, it makes every file system one without locks, as Lustre is unless it is mounted with them.
#include <errno.h>

int flock(int file, int operation) { return errno = ENOSYS, -1; }
