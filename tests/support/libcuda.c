/* This stands in for NVIDIA's driver. It starts only where a real one is reported to, and does the
   work of pat's trial kernel on the CPU. With -DSKEW=1 it gets one result wrong. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char context;
static void *current;

int cuGetErrorName(int status, const char **name) {
    *name = status == 304 ? "CUDA_ERROR_OPERATING_SYSTEM" : NULL;
    return 0;
}

int cuInit(unsigned flags) {
    char comm[64];
    sprintf(comm, "/proc/self/task/%d/comm", getpid());
    int works = write(open(comm, O_WRONLY), "cuda", 4) == 4 &&
                !access("/sys/module/nvidia/initstate", R_OK) &&
                !access("/sys/module/nvidia_uvm/initstate", R_OK) &&
                open("/dev/nvidiactl", O_RDWR) >= 0 && open("/dev/nvidia-uvm", O_RDWR) >= 0;
    return works ? 0 : 304;
}

int cuDeviceGet(int *device, int number) { return *device = number; }
int cuDeviceGetName(char *name, int room, int device) { return !snprintf(name, room, "Stand-in"); }
int cuDevicePrimaryCtxRetain(void **given, int device) { return !(*given = &context); }
int cuCtxSetCurrent(void *given) { return !(current = given); }
int cuCtxSynchronize(void) { return current != &context; }
int cuModuleLoadData(char **module, const char *ptx) { return !(*module = strdup(ptx)); }
int cuMemAlloc_v2(void **memory, size_t size) { return !(*memory = malloc(size)); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }

int cuModuleGetFunction(char **kernel, char *module, const char *name) {
    return !(*kernel = strstr(module, name));
}

int cuLaunchKernel(char *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                   unsigned y, unsigned z, unsigned shared, void *stream, void **parameters,
                   void **extra) {
    uint32_t *results = *(uint32_t **)parameters[0], offset = *(uint32_t *)parameters[1];
    for (unsigned thread = 0; thread < x; thread++) results[thread] = thread * thread + offset;
    results[x - 1] += SKEW;
    return grid_x * grid_y * grid_z * y * z != 1 || stream || extra;
}
