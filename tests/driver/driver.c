// A stand-in for NVIDIA's driver. It runs nothing, but keeps vector clocks, and counts the uses of memory that nothing
// orders. A kernel is taken to read its first argument and write its second. It serves one thread at a time.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION 13000
#endif
#ifndef MAJOR
#define MAJOR 9
#endif
#ifndef REGISTERS
#define REGISTERS 168
#endif
#ifndef SMS_IN_CLUSTERS
#define SMS_IN_CLUSTERS 120
#endif

enum { STREAMS = 32, ALLOCATIONS = 1 << 16, CAPTURE_ISOLATION = 905, PROGRAMMATIC = 6 };

typedef struct { unsigned at[STREAMS]; } Clock;
typedef struct { Clock reads, writes; } Allocation;
typedef uintptr_t Stream;
typedef struct { unsigned grid[3], block[3], shared; Stream stream; const int* attributes; unsigned count; } Launch;

// Streams 0 to 2 are the default ones.
static Clock streams[STREAMS], host;
static Allocation allocations[ALLOCATIONS];
static int capturing[STREAMS], stream_count = 3, allocation_count = 1;

static uintptr_t last_node;

int races, modules, memsets, early_starts;

static void join(Clock* into, const Clock* other) {
  for (int i = 0; i < STREAMS; i++)
    if (other->at[i] > into->at[i]) into->at[i] = other->at[i];
}

static int use(Stream stream, uint64_t address, int writes) {
  if (capturing[stream] || address >> 40 >= ALLOCATIONS) return 0;
  Allocation* memory = &allocations[address >> 40];
  Clock* now = &streams[stream];
  join(now, &host);
  for (int i = 0; i < STREAMS; i++) races += memory->writes.at[i] > now->at[i] || (writes && memory->reads.at[i] > now->at[i]);
  (writes ? &memory->writes : &memory->reads)->at[stream] = ++now->at[stream];
  return 0;
}

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuDevicePrimaryCtxRelease_v2) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuEventDestroy_v2)

#define GIVES(name, type, value) int name(type* answer) { *answer = (value); return 0; }
GIVES(cuDriverGetVersion, int, VERSION) GIVES(cuDeviceGetCount, int, 1) GIVES(cuDeviceGet, int, 0)
GIVES(cuDevicePrimaryCtxRetain, size_t, 1) GIVES(cuCtxGetCurrent, size_t, 1) GIVES(cuModuleGetFunction, size_t, 1)
GIVES(cuDeviceTotalMem_v2, size_t, 80ull << 30) GIVES(cuFuncGetAttribute, int, REGISTERS)
GIVES(cuStreamCreate, Stream, stream_count++) GIVES(cuEventCreate, Clock*, calloc(1, sizeof(Clock)))
GIVES(cuModuleLoadData, size_t, ++modules)

int cuModuleUnload() { modules--; return 0; }
int cuDeviceGetName(char* name) { strcpy(name, "Stand-in"); return 0; }
int cuGetErrorString(int error, const char** text) { *text = "refused by the stand-in"; return 0; }

int cuDeviceGetAttribute(int* value, int which) {
  enum { SMS = 16, CAPABILITY_MAJOR = 75, SHARED_BYTES = 97, MEMORY_POOLS = 115 };
  *value = which == SMS ? 132 : which == CAPABILITY_MAJOR ? MAJOR : which == SHARED_BYTES ? 227 << 10 : which == MEMORY_POOLS;
  return 0;
}

int cuOccupancyMaxActiveClusters(int* clusters, void* function, const Launch* launch) {
  *clusters = SMS_IN_CLUSTERS / launch->grid[0];
  return 0;
}

int cuStreamSynchronize(Stream stream) { join(&host, &streams[stream]); return 0; }
int cuCtxSynchronize() { for (int i = 0; i < STREAMS; i++) cuStreamSynchronize(i); return 0; }
int cuEventRecord(Clock* event, Stream stream) { *event = streams[stream]; return 0; }

int cuStreamWaitEvent(Stream stream, const Clock* event) {
  if (capturing[stream]) return CAPTURE_ISOLATION;
  join(&streams[stream], event);
  return 0;
}

int cuStreamBeginCapture_v2(Stream stream) { capturing[stream] = 1; return 0; }
int cuStreamEndCapture(Stream stream, void** graph) { capturing[stream] = 0; *graph = NULL; return 0; }
int cuStreamIsCapturing(Stream stream, int* status) { *status = capturing[stream]; return 0; }

static int capture_info(Stream stream, int* status, void* id, void* graph, uintptr_t** nodes, size_t* count) {
  *nodes = &last_node;
  *count = last_node > 0;
  return cuStreamIsCapturing(stream, status);
}

int cuGetProcAddress_v2(const char* name, void** function) { *function = capture_info; return 0; }

int cuMemAllocAsync(uint64_t* address, size_t bytes, Stream stream) {
  *address = (uint64_t)allocation_count++ << 40;
  return use(stream, *address, 1);
}

int cuMemFreeAsync(uint64_t address, Stream stream) { return use(stream, address, 1); }
int cuMemsetD8Async(uint64_t address, char value, size_t bytes, Stream stream) { memsets++; return use(stream, address, 1); }
int cuMemcpyHtoDAsync_v2(uint64_t to, void* from, size_t bytes, Stream stream) { return use(stream, to, 1); }
int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream stream) { return use(stream, from, 0); }

int cuLaunchKernelEx(const Launch* launch, void* function, uint64_t** arguments) {
  last_node += capturing[launch->stream];
  early_starts += launch->count > 0 && launch->attributes[0] == PROGRAMMATIC;
  return arguments[0] && (use(launch->stream, *arguments[0], 0) || use(launch->stream, *arguments[1], 1));
}
