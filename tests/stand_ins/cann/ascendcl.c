/* Stands in for libascendcl.so. Each output is twice the input at its position, in float32.
 *
 * A model is text: "IMOD SOC", then "NAME ACL_TYPE BYTES RANK DIM..." for each input. A dynamic DIM is -1.
 * After an input may come "+static RANK DIM..." with its buffer's dims, or "+dynamic", for AIPP; or "+range MOST".
 * After all of them may come "+batch", "+hw" or "+dims", then "GEARS WIDTH VALUE...". As in CANN, a gear of "+dims"
 * holds every dimension of every input, and "+order POSITION..." is the order in which atc was given them.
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

enum kind { INIT, DEVICE, CONTEXT, STREAM, MODEL, DESC, DATASET, BUFFER, DEVICE_MEMORY, HOST_MEMORY, TENSOR_DESC };
enum gearing { NO_GEARS, BATCH, HW, DIMS };
typedef struct { char name[128]; size_t rank; int64_t dims[128]; } Dims;
typedef struct { void *data; size_t size; } Buffer;
typedef struct { size_t count; Buffer *buffers[MOST]; Dims shapes[MOST]; int shaped[MOST]; const int64_t *gear; } Dataset;
typedef struct { Dims dims, buffer_dims; int type, aipp; size_t size; int64_t most; } Tensor;

static struct { enum kind kind; void *handle; size_t size; } held[128];
static Tensor tensors[MOST];
static Dims current[MOST]; /* the inputs' shapes in the last inference */
static enum gearing gearing;
static int64_t gears[MOST][32];
static size_t depth, tensor_count, output_count, gear_count, gear_width, order[MOST] = {0, 1, 2, 3, 4, 5, 6, 7};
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

static void read_dims(FILE *file, Dims *dims) {
    REQUIRE(fscanf(file, "%zu", &dims->rank) == 1);
    for (size_t i = 0; i < dims->rank; i++) REQUIRE(fscanf(file, "%ld", &dims->dims[i]) == 1);
}

static void read_model(FILE *file) {
    char word[128];
    Tensor *last = NULL;
    while (fscanf(file, "%127s", word) == 1) {
        if (*word != '+') {
            last = &tensors[tensor_count++];
            strcpy(last->dims.name, word);
            REQUIRE(fscanf(file, "%d %zu", &last->type, &last->size) == 2);
            read_dims(file, &last->dims);
            last->buffer_dims = last->dims;
        } else if (!strcmp(word, "+static")) {
            last->aipp = 1;
            read_dims(file, &last->buffer_dims);
        } else if (!strcmp(word, "+dynamic")) {
            last->aipp = 2;
        } else if (!strcmp(word, "+range")) {
            REQUIRE(fscanf(file, "%ld", &last->most) == 1);
        } else if (!strcmp(word, "+order")) {
            for (size_t i = 0; i < tensor_count; i++) REQUIRE(fscanf(file, "%zu", &order[i]) == 1);
        } else {
            gearing = !strcmp(word, "+batch") ? BATCH : !strcmp(word, "+hw") ? HW : DIMS;
            REQUIRE(fscanf(file, "%zu %zu", &gear_count, &gear_width) == 2);
            for (size_t i = 0; i < gear_count * gear_width; i++)
                REQUIRE(fscanf(file, "%ld", &gears[i / gear_width][i % gear_width]) == 1);
        }
    }
    output_count = tensor_count;
    if (gearing) tensors[tensor_count++] = (Tensor){{"ascend_mbatch_shape_data", 1, {gear_width}}, .type = 9, .size = 8 * gear_width};
    if (last && last->aipp == 2) tensors[tensor_count++] = (Tensor){{"ascend_dynamic_aipp_data", 1, {160}}, .type = 4, .aipp = 3, .size = 160};
}

static int is_dynamic(const Dims *dims) {
    for (size_t i = 0; i < dims->rank; i++)
        if (dims->dims[i] < 0) return 1;
    return 0;
}

static int has_ranges(void) {
    for (size_t i = 0; i < output_count; i++)
        if (!gearing && is_dynamic(&tensors[i].dims)) return 1;
    return 0;
}

static size_t bytes_of(const Tensor *tensor, const Dims *shape) {
    static const size_t widths[] = {4, 2, 1, 4, 1, [6] = 2, 2, 4, 8, 8, 8, 1, [27] = 2};
    size_t size = widths[tensor->type];
    for (size_t i = 0; i < shape->rank; i++) size *= shape->dims[i];
    return size;
}

static Dims shape_in_gear(size_t input, const int64_t *gear) {
    Dims shape = tensors[input].buffer_dims;
    size_t next = 0;
    for (size_t i = 0; gearing == DIMS && order[i] != input; i++) next += tensors[order[i]].dims.rank;
    for (size_t i = 0; i < shape.rank; i++)
        if (shape.dims[i] < 0 || gearing == DIMS) shape.dims[i] = gear[gearing == BATCH ? 0 : next++];
    int is_yuv420 = tensors[input].aipp && tensors[input].dims.dims[3] == 3 && shape.dims[3] == 1;
    if (gearing == HW && is_yuv420) shape.dims[1] = shape.dims[1] * 3 / 2;
    return shape;
}

int aclmdlLoadFromFile(const char *path, uint32_t *model) {
    REQUIRE(holds(STREAM, NULL, 0));
    MAY_FAIL();
    char soc[32];
    FILE *file = fopen(path, "r");
    if (!file) return 145002;
    if (fscanf(file, "IMOD %31s", soc) != 1 || strcmp(soc, SOC)) return fclose(file), 500002;
    read_model(file);
    fclose(file);
    acquire(MODEL, 1);
    *model = 7;
    return 0;
}

void *aclmdlCreateDesc(void) { return injected(__func__) ? NULL : acquire(DESC, 1); }
void *aclmdlCreateDataset(void) { return injected(__func__) ? NULL : acquire(DATASET, sizeof(Dataset)); }
int aclmdlGetDesc(void *desc, uint32_t model) { REQUIRE(holds(DESC, desc, 0) && model == 7); MAY_FAIL(); described = 1; return 0; }

#define DESCRIBED(i) REQUIRE(described && holds(DESC, desc, 0) && i < tensor_count)
#define DESCRIBE(side, count) \
    size_t aclmdlGetNum##side##s(void *desc) { DESCRIBED(0); return count; } \
    size_t aclmdlGet##side##SizeByIndex(void *desc, size_t i) { DESCRIBED(i); return tensors[i].size; } \
    int aclmdlGet##side##DataType(void *desc, size_t i) { DESCRIBED(i); return tensors[i].type; }
DESCRIBE(Input, tensor_count)
DESCRIBE(Output, output_count)
int aclmdlGetInputDims(void *desc, size_t i, Dims *dims) { DESCRIBED(i); MAY_FAIL(); *dims = tensors[i].dims; return 0; }
int aclmdlGetInputDimsV2(void *desc, size_t i, Dims *dims) { DESCRIBED(i); MAY_FAIL(); *dims = tensors[i].buffer_dims; return 0; }

/* With gears, it gives the shape in the largest, which the tests list last. */
int aclmdlGetOutputDims(void *desc, size_t i, Dims *dims) {
    DESCRIBED(i);
    MAY_FAIL();
    *dims = gearing ? shape_in_gear(i, gears[gear_count - 1]) : tensors[i].buffer_dims;
    return 0;
}

int aclmdlGetCurOutputDims(void *desc, size_t i, Dims *dims) {
    DESCRIBED(i);
    MAY_FAIL();
    if (has_ranges()) return 200001;
    *dims = current[i];
    return 0;
}

int aclmdlGetAippType(uint32_t model, size_t i, int *type, size_t *parameters) {
    REQUIRE(model == 7 && i < tensor_count && parameters);
    MAY_FAIL();
    *type = tensors[i].aipp;
    *parameters = *type == 2 ? tensor_count - 1 : 0xFFFFFFFF;
    return 0;
}

int aclmdlGetDynamicBatch(void *desc, uint64_t *batches) {
    DESCRIBED(0);
    MAY_FAIL();
    batches[0] = gearing == BATCH ? gear_count : 0;
    for (size_t i = 0; i < batches[0]; i++) batches[1 + i] = gears[i][0];
    return 0;
}

int aclmdlGetDynamicHW(void *desc, size_t index, uint64_t *sizes) {
    DESCRIBED(0);
    MAY_FAIL();
    sizes[0] = gearing == HW ? gear_count : 0;
    for (size_t i = 0; i < sizes[0]; i++) memcpy(&sizes[1 + 2 * i], gears[i], 16);
    return 0;
}

int aclmdlGetInputDynamicGearCount(void *desc, size_t index, size_t *count) {
    DESCRIBED(0);
    MAY_FAIL();
    *count = gearing == DIMS ? gear_count : 0;
    return index == (size_t)-1 ? 0 : 100000;
}

int aclmdlGetInputDynamicDims(void *desc, size_t index, Dims *dims, size_t count) {
    DESCRIBED(0);
    MAY_FAIL();
    if (index != (size_t)-1 || count < gear_count) return 100000;
    for (size_t i = 0; i < gear_count; i++) memcpy(dims[i].dims, gears[i], 8 * (dims[i].rank = gear_width));
    return 0;
}

/* The choice is written into the gear input's buffer, and an inference reads it from there. */
static int select_gear(enum gearing kind, uint32_t model, Dataset *inputs, size_t index, const int64_t *values, size_t width) {
    REQUIRE(model == 7 && holds(DATASET, inputs, 0) && kind == gearing && index == output_count && index < inputs->count);
    REQUIRE(inputs->buffers[index]->size >= 8 * width);
    for (size_t i = 0; i < gear_count; i++)
        if (width == gear_width && !memcmp(gears[i], values, 8 * width)) {
            memcpy(inputs->buffers[index]->data, inputs->gear = gears[i], 8 * width);
            return 0;
        }
    return 145013;
}

int aclmdlSetDynamicBatchSize(uint32_t model, Dataset *inputs, size_t index, int64_t batch) {
    MAY_FAIL();
    return select_gear(BATCH, model, inputs, index, &batch, 1);
}

int aclmdlSetDynamicHWSize(uint32_t model, Dataset *inputs, size_t index, int64_t height, int64_t width) {
    MAY_FAIL();
    return select_gear(HW, model, inputs, index, (int64_t[]){height, width}, 2);
}

int aclmdlSetInputDynamicDims(uint32_t model, Dataset *inputs, size_t index, const Dims *dims) {
    MAY_FAIL();
    return select_gear(DIMS, model, inputs, index, dims->dims, dims->rank);
}

void *aclCreateTensorDesc(int type, int rank, const int64_t *dims, int format) {
    if (injected(__func__)) return NULL;
    Dims *desc = acquire(TENSOR_DESC, sizeof(Dims));
    memcpy(desc->dims, dims, 8 * (desc->rank = rank));
    return desc;
}

int aclmdlSetDatasetTensorDesc(Dataset *dataset, Dims *desc, size_t i) {
    REQUIRE(!gearing && holds(DATASET, dataset, 0) && holds(TENSOR_DESC, desc, 0) && i < dataset->count);
    MAY_FAIL();
    dataset->shapes[i] = *desc, dataset->shaped[i] = 1;
    return 0;
}

void *aclmdlGetDatasetTensorDesc(Dataset *dataset, size_t i) { return dataset->shaped[i] ? &dataset->shapes[i] : NULL; }
size_t aclGetTensorDescNumDims(Dims *desc) { return desc->rank; }
int aclGetTensorDescDimV2(Dims *desc, size_t i, int64_t *length) { REQUIRE(i < desc->rank); MAY_FAIL(); *length = desc->dims[i]; return 0; }
void *aclGetDataBufferAddr(Buffer *buffer) { REQUIRE(holds(BUFFER, buffer, 0)); return buffer->data; }

void *aclCreateDataBuffer(void *data, size_t size) {
    REQUIRE(data ? holds(DEVICE_MEMORY, data, size) : !size);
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

static int is_in_range(const Tensor *tensor, const Dims *shape) {
    if (shape->rank != tensor->dims.rank) return 0;
    for (size_t i = 0; i < shape->rank; i++) {
        int64_t fixed = tensor->buffer_dims.dims[i], length = shape->dims[i];
        if (fixed < 0 ? length < 1 || (tensor->most && length > tensor->most) : length != fixed) return 0;
    }
    return 1;
}

int aclmdlExecute(uint32_t model, Dataset *inputs, Dataset *outputs) {
    REQUIRE(model == 7 && inputs != outputs && inputs->count == tensor_count && outputs->count == output_count);
    REQUIRE(!gearing || (inputs->gear && !memcmp(inputs->buffers[output_count]->data, inputs->gear, 8 * gear_width)));
    REQUIRE(tensors[tensor_count - 1].aipp != 3); /* nothing here sets dynamic AIPP's parameters */
    MAY_FAIL();
    for (size_t i = 0; i < output_count; i++) {
        Buffer *from = inputs->buffers[i], *to = outputs->buffers[i];
        current[i] = gearing ? shape_in_gear(i, inputs->gear) : inputs->shaped[i] ? inputs->shapes[i] : tensors[i].buffer_dims;
        if (has_ranges() && !is_in_range(&tensors[i], &current[i])) return 100000;
        size_t size = is_dynamic(&tensors[i].dims) ? bytes_of(&tensors[i], &current[i]) : tensors[i].size;
        if (!to->data) *to = (Buffer){acquire(DEVICE_MEMORY, size), size};
        REQUIRE(from->size >= size && to->size >= size);
        if (has_ranges()) outputs->shapes[i] = current[i], outputs->shaped[i] = 1;
        memcpy(to->data, from->data, size); /* other types pass through */
        for (size_t k = 0; tensors[i].type == 0 && k < size / sizeof(float); k++) ((float *)to->data)[k] *= 2;
    }
    return 0;
}

void aclDestroyTensorDesc(void *desc) { release(__func__, TENSOR_DESC, desc); }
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
