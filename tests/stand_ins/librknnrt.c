/* Stands in for librknnrt.so under the real RKNNLite, with the calls and layouts of Rockchip's rknn_api.h.
 *
 * Whatever the file, the model is dynamic and int8: it takes 1x4x2x3 or 1x2x2x3, and gives each channel its own gain.
 * Each call that matters is noted in `calls`.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAD_PARAMETER = -5, BAD_MODEL = -6, BAD_INPUT = -8, BAD_OUTPUT = -9 };
enum { FLOAT32 = 0, INT8 = 2, UINT8 = 3 };
enum { NCHW, NHWC };
enum { COUNTS = 0, INPUT = 1, OUTPUT = 2, VERSIONS = 5, RANGE = 13 };
enum { TALL = 4, SHORT = 2, WIDTH = 2, CHANNELS = 3 };

struct attribute {
    uint32_t index, rank, dims[16];
    char name[256];
    uint32_t elements, bytes, layout, type, quantization;
    int8_t fraction;
    int32_t zero_point;
    float scale;
    uint32_t width_stride, strided_bytes;
    uint8_t pass_through;
    uint32_t height_stride;
};
struct range {
    uint32_t index, count, layout;
    char name[256];
    uint32_t shapes[512][16], rank;
};
struct input {
    uint32_t index;
    void *data;
    uint32_t bytes;
    uint8_t pass_through;
    uint32_t type, layout;
};
struct output {
    uint8_t wants_float, is_allocated;
    uint32_t index;
    void *data;
    uint32_t bytes;
};
struct context {
    uint32_t height, mask, runs;
    float pixels[TALL * WIDTH * CHANNELS], answer[TALL * WIDTH * CHANNELS];
};

static void note(const char *call, uint32_t value) {
    FILE *file = fopen("calls", "a");
    fprintf(file, "%s %u\n", call, value);
    fclose(file);
}

static uint32_t elements(uint32_t height) { return height * WIDTH * CHANNELS; }

static int describe(struct attribute *tensor, uint32_t bytes, int layout, uint32_t height) {
    if (bytes != sizeof *tensor || tensor->index != 0) return BAD_PARAMETER;
    if (layout == NHWC) *tensor = (struct attribute){.dims = {1, height, WIDTH, CHANNELS}, .name = "x"};
    else *tensor = (struct attribute){.dims = {1, CHANNELS, height, WIDTH}, .name = "y"};
    tensor->rank = 4;
    tensor->layout = layout;
    tensor->type = INT8;
    tensor->elements = tensor->bytes = tensor->strided_bytes = elements(height);
    return 0;
}

int rknn_init(struct context **context, const char *model, uint32_t bytes, uint32_t flags, void *more) {
    if (bytes < 4 || memcmp(model, "RKNN", 4)) return BAD_MODEL;
    *context = calloc(1, sizeof **context);
    (*context)->height = TALL;
    return 0;
}

int rknn_query(struct context *context, int question, void *answer, uint32_t bytes) {
    switch (question) {
    case COUNTS:
        memcpy(answer, (uint32_t[]){1, 1}, 8);
        return 0;
    /* RKNNLite asks only these two after it has set a shape, so they must follow that shape. */
    case INPUT: return describe(answer, bytes, NHWC, context->height);
    case OUTPUT: return describe(answer, bytes, NCHW, context->height);
    case VERSIONS:
        strcpy(answer, "2.3.2 (stand-in)");
        strcpy((char *)answer + 256, "0.9.6");
        return 0;
    case RANGE:
        if (bytes != sizeof(struct range)) return BAD_PARAMETER;
        *(struct range *)answer =
            (struct range){0, 2, NHWC, "x", {{1, TALL, WIDTH, CHANNELS}, {1, SHORT, WIDTH, CHANNELS}}, 4};
        return 0;
    }
    return BAD_PARAMETER;
}

int rknn_set_core_mask(struct context *context, uint32_t mask) {
    context->mask = mask;
    return 0;
}

int rknn_set_input_shapes(struct context *context, uint32_t count, struct attribute *tensor) {
    uint32_t height = tensor->dims[1], wanted[] = {1, height, WIDTH, CHANNELS};
    if (count != 1 || tensor->layout != NHWC || memcmp(tensor->dims, wanted, sizeof wanted)) return BAD_PARAMETER;
    if (height != TALL && height != SHORT) return BAD_PARAMETER;
    context->height = height;
    return 0;
}

int rknn_inputs_set(struct context *context, uint32_t count, struct input *input) {
    uint32_t width = input->type == FLOAT32 ? 4 : input->type == UINT8;
    if (count != 1 || input->layout != NHWC || input->pass_through) return BAD_INPUT;
    if (!width || input->bytes != width * elements(context->height)) return BAD_INPUT;
    for (uint32_t at = 0; at < elements(context->height); at++)
        context->pixels[at] = width == 1 ? ((uint8_t *)input->data)[at] : ((float *)input->data)[at];
    if (!context->runs) note("bytes for each element", width);
    return 0;
}

int rknn_run(struct context *context, void *more) {
    const float gains[CHANNELS] = {1, -2, 3};
    uint32_t area = context->height * WIDTH;
    for (uint32_t at = 0; at < elements(context->height); at++)
        context->answer[at % CHANNELS * area + at / CHANNELS] = context->pixels[at] * gains[at % CHANNELS];
    if (!context->runs++) note("first run on mask", context->mask);
    usleep(50000);
    const char *level = getenv("RKNN_LOG_LEVEL");
    if (level && atoi(level) >= 4) {
        puts("D RKNN: [00:00:01.000] ID OpType DataType Target InputShape OutputShape Cycles(DDR/NPU/Total) Time(us) "
             "MacUsage(%) WorkLoad(0/1/2) RW(KB) FullName");
        puts("D RKNN: [00:00:01.000] 1 Mul INT8 NPU (1,3,4,2) (1,3,4,2) 9/0/9 250   100.0%/0.0%/0.0% 1 Mul:y");
    }
    return 0;
}

int rknn_outputs_get(struct context *context, uint32_t count, struct output *output, void *more) {
    uint32_t bytes = sizeof(float) * elements(context->height);
    if (count != 1 || !output->wants_float || (output->is_allocated && output->bytes < bytes)) return BAD_OUTPUT;
    if (output->is_allocated) memcpy(output->data, context->answer, bytes);
    else *output = (struct output){.wants_float = 1, .data = context->answer, .bytes = bytes};
    return 0;
}

int rknn_outputs_release(struct context *context, uint32_t count, struct output *output) { return 0; }

int rknn_destroy(struct context *context) {
    free(context);
    return 0;
}
