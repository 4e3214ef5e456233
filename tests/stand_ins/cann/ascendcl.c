/* Stands in for libascendcl.so. Each output is twice the input at its position, in float32.
 *
 * A model is text: "IMOD SOC", then "NAME ACL_TYPE BYTES RANK DIM..." for each input.
 * ACL_FAIL="FUNCTION STATUS [NTH]" fails a call, ACL_ON_DEVICE=1 sets the run mode, and ACL_COPY_MS slows copies.
 * At exit it prints how many things were leaked. A call out of order aborts.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SOC "Ascend310P3"
#define CHIPS 2
#define MOST 8
#define REQUIRE(rule) do { if (!(rule)) { fprintf(stderr, "misuse in %s: %s\n", __func__, #rule); abort(); } } while (0)
#define MAY_FAIL() do { int status = injected(__func__); if (status) return status; } while (0)

enum kind { INIT, DEVICE, CONTEXT, STREAM, MODEL, DESC, DATASET, BUFFER, DEVICE_MEMORY, HOST_MEMORY };
typedef struct { char name[128]; size_t rank; int64_t dims[128]; } Dims;
typedef struct { void *data; size_t size; } Buffer;
typedef struct { size_t count; Buffer *buffers[MOST]; } Dataset;

static struct { enum kind kind; void *handle; size_t size; } held[128];
static struct { Dims dims; int type; size_t size; } tensors[MOST];
static size_t depth, tensor_count;
static int chosen = -1, described;
static char recent[200];

static int setting(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static int injected(const char *function) {
    static int calls;
    char name[64] = "";
    int status = 0, nth = 1;
    if (getenv("ACL_FAIL")) sscanf(getenv("ACL_FAIL"), "%63s %d %d", name, &status, &nth);
    if (strcmp(name, function) || ++calls != nth) return 0;
    snprintf(recent, sizeof recent, "EE9999: told to fail\n    in %s", function);
    return status;
}

static void *acquire(enum kind kind, size_t size) {
    held[depth].kind = kind;
    held[depth].size = size;
    return held[depth++].handle = calloc(1, size);
}

/* NULL matches any handle. */
static int holds(enum kind kind, const void *handle, size_t size) {
    for (size_t i = 0; i < depth; i++)
        if (held[i].kind == kind && (!handle || held[i].handle == handle) && held[i].size >= size) return 1;
    return 0;
}

static int release(const char *function, enum kind kind, const void *handle) {
    REQUIRE(depth && held[depth - 1].kind == kind && (!handle || held[depth - 1].handle == handle));
    free(held[--depth].handle);
    return injected(function);
}

__attribute__((destructor)) static void report(void) { fprintf(stderr, "leaked: %zu\n", depth); }

const char *aclGetRecentErrMsg(void) { return *recent ? recent : NULL; }
const char *aclrtGetSocName(void) { return injected(__func__) ? NULL : SOC; }
int aclrtGetVersion(int *major, int *minor, int *patch) { MAY_FAIL(); *major = 1, *minor = 2, *patch = 3; return 0; }

int aclInit(const char *config) {
    REQUIRE(!depth);
    int status = injected(__func__);
    if (config) {
        FILE *file = fopen(config, "r");
        if (!file) return 100003;
        if (fgetc(file) != '{') status = 100006;
        fclose(file);
    }
    if (!status || status == 100002) acquire(INIT, 1);
    return status;
}

int aclrtGetDeviceCount(uint32_t *count) { REQUIRE(holds(INIT, NULL, 0)); MAY_FAIL(); *count = CHIPS; return 0; }
int aclrtGetRunMode(int *mode) { REQUIRE(holds(INIT, NULL, 0)); MAY_FAIL(); *mode = !setting("ACL_ON_DEVICE"); return 0; }

int aclrtSetDevice(int device) {
    REQUIRE(holds(INIT, NULL, 0) && device < CHIPS);
    MAY_FAIL();
    fprintf(stderr, "device: %d\n", chosen = device);
    acquire(DEVICE, 1);
    return 0;
}

int aclrtCreateContext(void **context, int device) {
    REQUIRE(device == chosen);
    MAY_FAIL();
    *context = acquire(CONTEXT, 1);
    return 0;
}

#define CREATE(out, kind, size) REQUIRE(holds(CONTEXT, NULL, 0) && size); MAY_FAIL(); *out = acquire(kind, size); return 0
int aclrtCreateStream(void **stream) { CREATE(stream, STREAM, 1); }
int aclrtMalloc(void **address, size_t size, int policy) { REQUIRE(policy <= 2); CREATE(address, DEVICE_MEMORY, size); }
int aclrtMallocHost(void **address, size_t size) { CREATE(address, HOST_MEMORY, size); }

int aclrtMemcpy(void *to, size_t room, const void *from, size_t size, int kind) {
    REQUIRE(size <= room && (setting("ACL_ON_DEVICE") ? kind == 3 : kind == 1 || kind == 2));
    REQUIRE(holds(kind == 2 ? HOST_MEMORY : DEVICE_MEMORY, to, room));
    REQUIRE(holds(kind == 1 ? HOST_MEMORY : DEVICE_MEMORY, from, size));
    MAY_FAIL();
    usleep(1000 * setting("ACL_COPY_MS"));
    memcpy(to, from, size);
    return 0;
}

int aclmdlLoadFromFile(const char *path, uint32_t *model) {
    REQUIRE(holds(STREAM, NULL, 0));
    MAY_FAIL();
    char soc[32];
    FILE *file = fopen(path, "r");
    if (!file) return 145002;
    if (fscanf(file, "IMOD %31s", soc) != 1 || strcmp(soc, SOC)) return fclose(file), 500002;
    for (; tensor_count < MOST; tensor_count++) {
        __auto_type one = &tensors[tensor_count];
        if (fscanf(file, "%127s %d %zu %zu", one->dims.name, &one->type, &one->size, &one->dims.rank) != 4) break;
        for (size_t i = 0; i < one->dims.rank; i++) REQUIRE(fscanf(file, "%ld", &one->dims.dims[i]) == 1);
    }
    fclose(file);
    acquire(MODEL, 1);
    *model = 7;
    return 0;
}

void *aclmdlCreateDesc(void) { return injected(__func__) ? NULL : acquire(DESC, 1); }
void *aclmdlCreateDataset(void) { return injected(__func__) ? NULL : acquire(DATASET, sizeof(Dataset)); }
int aclmdlGetDesc(void *desc, uint32_t model) { REQUIRE(holds(DESC, desc, 0) && model == 7); MAY_FAIL(); described = 1; return 0; }

#define DESCRIBED(i) REQUIRE(described && holds(DESC, desc, 0) && i < tensor_count)
#define DESCRIBE(side) \
    size_t aclmdlGetNum##side##s(void *desc) { DESCRIBED(0); return tensor_count; } \
    size_t aclmdlGet##side##SizeByIndex(void *desc, size_t i) { DESCRIBED(i); return tensors[i].size; } \
    int aclmdlGet##side##DataType(void *desc, size_t i) { DESCRIBED(i); return tensors[i].type; } \
    int aclmdlGet##side##Dims(void *desc, size_t i, Dims *dims) { DESCRIBED(i); MAY_FAIL(); *dims = tensors[i].dims; return 0; }
DESCRIBE(Input)
DESCRIBE(Output)

void *aclCreateDataBuffer(void *data, size_t size) {
    REQUIRE(holds(DEVICE_MEMORY, data, size));
    if (injected(__func__)) return NULL;
    Buffer *buffer = acquire(BUFFER, sizeof(Buffer));
    *buffer = (Buffer){data, size};
    return buffer;
}

int aclmdlAddDatasetBuffer(Dataset *dataset, Buffer *buffer) {
    REQUIRE(holds(DATASET, dataset, 0) && holds(BUFFER, buffer, 0));
    MAY_FAIL();
    dataset->buffers[dataset->count++] = buffer;
    return 0;
}

int aclmdlExecute(uint32_t model, Dataset *inputs, Dataset *outputs) {
    REQUIRE(model == 7 && inputs != outputs && inputs->count == tensor_count && outputs->count == tensor_count);
    MAY_FAIL();
    for (size_t i = 0; i < tensor_count; i++) {
        Buffer *from = inputs->buffers[i], *to = outputs->buffers[i];
        REQUIRE(from->size == tensors[i].size && to->size == tensors[i].size);
        memcpy(to->data, from->data, to->size); /* other types pass through */
        for (size_t k = 0; tensors[i].type == 0 && k < to->size / sizeof(float); k++) ((float *)to->data)[k] *= 2;
    }
    return 0;
}

int aclDestroyDataBuffer(void *buffer) { return release(__func__, BUFFER, buffer); }
int aclrtFree(void *address) { return release(__func__, DEVICE_MEMORY, address); }
int aclrtFreeHost(void *address) { return release(__func__, HOST_MEMORY, address); }
int aclmdlDestroyDataset(void *dataset) { return release(__func__, DATASET, dataset); }
int aclmdlDestroyDesc(void *desc) { return release(__func__, DESC, desc); }
int aclmdlUnload(uint32_t model) { REQUIRE(model == 7); return release(__func__, MODEL, NULL); }
int aclrtDestroyStream(void *stream) { return release(__func__, STREAM, stream); }
int aclrtDestroyContext(void *context) { return release(__func__, CONTEXT, context); }
int aclrtResetDevice(int device) { REQUIRE(device == chosen); return release(__func__, DEVICE, NULL); }
int aclFinalize(void) { return release(__func__, INIT, NULL); }
