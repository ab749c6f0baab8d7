// What a program that keeps the rules sees.
#include "self_test/rig.h"

#include <math.h>
#include <string.h>

static void new_memory_is_not_a_number(void) {
    memset(rig.pinned, 0, BYTES);
    download();
    EXPECT(isnan(rig.pinned[0]) && isnan(rig.pinned[WORDS - 1]));
}

static void work_is_done_only_as_far_as_it_is_waited_for(void) {
    float *host = rig.pinned;
    host[0] = host[1] = host[2] = 0;
    OK(cuMemcpyHtoDAsync(rig.memory, host, 4, rig.stream));
    OK(cuMemcpyDtoHAsync(host + 1, rig.memory, 4, rig.stream));
    OK(cuEventSynchronize(rig.event)); // which has no record yet
    OK(cuEventRecord(rig.event, rig.stream));
    OK(launch("put", 1, 0, 8));
    OK(cuMemcpyDtoHAsync(host + 2, rig.memory, 4, rig.stream));
    host[0] = 7;
    EXPECT(host[1] == 0);
    OK(cuEventSynchronize(rig.event));
    EXPECT(host[1] == 7 && host[2] == 0);
    OK(cuStreamSynchronize(rig.stream));
    EXPECT(host[2] == 8);
}

static void a_graph_keeps_its_parameters_and_outlives_its_handle(void) {
    CUgraph nodes = new_graph();
    add_put(nodes, add_put(nodes, NULL, 3, 4), 3, 5);
    CUgraphExec graph = instantiate(nodes);
    download();
    EXPECT(isnan(rig.pinned[3]));
    OK(cuGraphLaunch(graph, rig.stream));
    OK(cuGraphExecDestroy(graph));
    download();
    EXPECT(rig.pinned[3] == 5);
}

static void threads_share_memory_across_a_barrier(void) {
    int all = 64, none = 0;
    void *parameters[] = {&rig.memory, &all, &none};
    for (int direction = 0; direction < 2; direction++) {
        for (int i = 0; i < WORDS; i++)
            rig.pinned[i] = (float)i;
        upload();
        OK(cuLaunchKernel(probe("reverse"), 3, 2, 1, 64, 1, 1, 0, rig.stream, parameters, NULL));
        download();
        for (int i = 0; i < WORDS; i++)
            EXPECT(rig.pinned[i] == (float)(i < 6 * 64 ? i ^ 63 : i));
    }
}

static void operands_are_rounded_as_on_a_card(void) {
    static const float cases[][3] = {{0x1.001fp0f, 1, 1}, // a number, its TF32 and its bf16
                                     {-0x1.002p0f, -0x1.004p0f, -1},
                                     {0x1.01p0f, 0x1.01p0f, 1},
                                     {0x1.03p0f, 0x1.03p0f, 0x1.04p0f},
                                     {0x1.010002p0f, 0x1.01p0f, 0x1.02p0f},
                                     {0x1.ffep0f, 2, 2},
                                     {INFINITY, INFINITY, INFINITY}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rig.pinned[0] = cases[i][0];
        upload();
        OK(launch("round_both_ways", 1, 0, 0));
        download();
        EXPECT(rig.pinned[1] == cases[i][1] && rig.pinned[2] == cases[i][2]);
    }
}

static void tensor_cores_multiply(void) {
    const float *a = rig.pinned + 8;
    for (int i = 0; i < 256; i++)
        rig.pinned[i] = (float)(i * i % 19);
    upload();
    OK(launch("square", 32, 8, 12));
    download();
    for (int i = 0; i < 256; i++) {
        float sum = 1;
        for (int k = 0; k < 8; k++)
            sum += a[i / 16 * 12 + k] * a[i % 16 * 12 + k];
        EXPECT(rig.pinned[256 + i] == sum);
    }
}

static void a_kernel_that_the_image_lacks_is_not_found(void) {
    CUfunction function = NULL;
    EXPECT(cuModuleGetFunction(&function, rig.module, "lope_store_words") == CUDA_ERROR_NOT_FOUND);
}

static void memory_runs_out(void) {
    CUdeviceptr address = 0;
    size_t unused = 0, total = 0;
    OK(cuMemGetInfo(&unused, &total));
    EXPECT(total == 10000 && unused == total - 500 - BYTES);
    EXPECT(cuMemAlloc(&address, unused + 1) == CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemAlloc(&address, unused));
    OK(cuMemFree(address));
}

static void the_second_launch_fails(void) {
    OK(launch("put", 1, 0, 1));
    EXPECT(launch("put", 1, 0, 2) == CUDA_ERROR_UNKNOWN);
    download();
    EXPECT(rig.pinned[0] == 1);
}

static void an_error_sticks(void) {
    EXPECT(launch("put", 1, 0, 1) == CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(cuStreamSynchronize(rig.stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void check(void (*behaviour)(void), const char *variable, const char *value) {
    CASE(NULL, setenv(variable, value, 1); open_rig(); behaviour(); close_rig())
}

// The card's code is for 8.0, and the PTX is as new as the compiler.
static void expect_loading(const char *card, const char *version, CUresult result) {
    setenv("CUDA_STAND_IN_CARDS", card, 1);
    setenv("CUDA_STAND_IN_VERSION", version, 1);
    open_context(0);
    EXPECT(cuModuleLoadData(&rig.module, probes_image()) == result);
    if (result == CUDA_SUCCESS)
        OK(cuModuleUnload(rig.module));
    close_context();
}

#define UUID(start) start "000000-0000-0000-0000-000000000000"
#define CARD(name, start) "name=" name ",uuid=" UUID(start)
#define PLAIN_CARDS CARD("A", "a1") ";" CARD("B", "a2") ";" CARD("C", "c0")
#define INSTANCES ";instance=1/0," CARD("x", "d1") ";instance=2/0," CARD("y", "d2")

// Each card's name is one letter.
static void expect_visible(const char *cards, const char *entries, const char *expected) {
    setenv("CUDA_STAND_IN_CARDS", cards, 1);
    if (entries)
        setenv("CUDA_VISIBLE_DEVICES", entries, 1);
    char names[8] = "";
    int count = 0;
    EXPECT(cuInit(0) == (*expected ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE));
    if (*expected)
        OK(cuDeviceGetCount(&count));
    for (int i = 0; i < count; i++) {
        OK(cuDeviceGet(&rig.device, i));
        OK(cuDeviceGetName(names + i, 2, rig.device));
    }
    EXPECT(strcmp(names, expected) == 0);
}

static void check_visibility(void) {
    CASE(NULL, expect_visible("", NULL, ""))
    CASE(NULL, expect_visible(PLAIN_CARDS, NULL, "ABC"))
    CASE(NULL, expect_visible(PLAIN_CARDS, "2,1", "CB"))
    CASE(NULL, expect_visible(PLAIN_CARDS, "0,2,-1,1", "AC"))
    CASE(NULL, expect_visible(PLAIN_CARDS, "1,3,0", "B"))
    CASE(NULL, expect_visible(PLAIN_CARDS, "", ""))
    CASE(NULL, expect_visible(PLAIN_CARDS, "-1", ""))
    CASE(NULL, expect_visible(PLAIN_CARDS, "GPU-c,GPU-" UUID("a2"), "CB"))
    CASE(NULL, expect_visible(PLAIN_CARDS, "GPU-a", ""))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, NULL, "x"))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, "1,0", "BA"))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, "0,2", "x"))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, "MIG-" UUID("d2") ",MIG-d1", "y"))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, "MIG-GPU-" UUID("c0") "/2/0", "y"))
    CASE(NULL, expect_visible(PLAIN_CARDS INSTANCES, "MIG-GPU-" UUID("c0") "/3/0", ""))
    CASE(NULL, setenv("CUDA_VISIBLE_DEVICES", "0,0", 1);
         EXPECT(cuInit(0) == CUDA_ERROR_INVALID_DEVICE))
}

void test_behaviours(void) {
    const char *cards = "CUDA_STAND_IN_CARDS", *fail = "CUDA_STAND_IN_FAIL";
    const char *has_code = "capability=86", *has_ptx = "capability=90";
    check(new_memory_is_not_a_number, cards, has_code);
    check(work_is_done_only_as_far_as_it_is_waited_for, cards, has_code);
    check(a_graph_keeps_its_parameters_and_outlives_its_handle, cards, has_code);
    check(threads_share_memory_across_a_barrier, cards, has_code);
    check(operands_are_rounded_as_on_a_card, cards, has_code);
    check(tensor_cores_multiply, cards, has_ptx);
    check(a_kernel_that_the_image_lacks_is_not_found, cards, has_code);
    check(a_kernel_that_the_image_lacks_is_not_found, cards, has_ptx);
    check(memory_runs_out, cards, "memory=10000,taken=500");
    check(the_second_launch_fails, fail, "cuLaunchKernel:2:999");
    check(an_error_sticks, fail, "cuLaunchKernel:1:700");
    CASE(NULL, expect_loading("capability=75", "99000", CUDA_ERROR_NO_BINARY_FOR_GPU))
    CASE(NULL, expect_loading(has_code, "12000", CUDA_SUCCESS))
    CASE(NULL, expect_loading(has_ptx, "11080", CUDA_ERROR_UNSUPPORTED_PTX_VERSION))
    check_visibility();
}
