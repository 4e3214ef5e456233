/* An external delegate for the real LiteRT, with the layouts of its common.h. It claims the first `nodes` nodes, and
   computes nothing for them. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *init, *free, *prepare;
    int (*invoke)(void *context, void *node);
    void *profiling_string;
    int32_t builtin_code;
    const char *custom_name;
    int version;
    void *registration_external, *async_kernel;
    uint64_t inplace_operator;
} Registration;

typedef struct Context {
    void *earlier_fields[8];
    int (*replace_nodes)(struct Context *context, Registration kernel, const int *nodes, void *delegate);
} Context;

typedef struct Delegate {
    void *data;
    int (*prepare)(Context *context, struct Delegate *delegate);
    void *copy_from_buffer, *copy_to_buffer, *free_buffer;
    int64_t flags;
    void *opaque_builder;
} Delegate;

static int nodes[] = {0, 0, 1}; /* Its length comes first. */

static int invoke(void *context, void *node) { return 0; }

static int prepare(Context *context, Delegate *delegate) {
    Registration kernel = {.invoke = invoke, .custom_name = "StandIn", .version = 1};
    return context->replace_nodes(context, kernel, nodes, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    for (size_t index = 0; index < count; index++) {
        if (strcmp(keys[index], "nodes") == 0) {
            nodes[0] = atoi(values[index]);
        } else if (strcmp(keys[index], "backends") != 0) {
            report("unknown setting");
            return NULL;
        }
    }
    Delegate *delegate = calloc(1, sizeof *delegate);
    delegate->prepare = prepare;
    return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
