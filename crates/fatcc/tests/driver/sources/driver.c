// A stand-in for NVIDIA's driver. FAKE_GPUS lists compute capabilities, or is "hang" or "broken".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int visible[8], count;

int cuInit(unsigned flags) {
    char *list = getenv("FAKE_GPUS"), *filter = getenv("CUDA_VISIBLE_DEVICES");
    if (!strcmp(list, "hang")) pause();
    if (!strcmp(list, "broken")) return 803;
    int all[8], total = 0;
    for (char *item = strtok(strdup(list), ","); item; item = strtok(NULL, ",")) all[total++] = atoi(item);
    if (!filter) memcpy(visible, all, sizeof all), count = total;
    else for (char *item = strtok(strdup(filter), ","); item; item = strtok(NULL, ",")) visible[count++] = all[atoi(item)];
    return count ? 0 : 100;
}
int cuDriverGetVersion(int *version) { return *version = 12040, 0; }
int cuDeviceGetCount(int *out) { return *out = count, 0; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Fake %d", visible[device]), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { return *value = attribute == 75 ? visible[device] / 10 : visible[device] % 10, 0; }
