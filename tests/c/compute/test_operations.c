// Compares every back end with the reference on every kind of operation.
//   test_operations [--quick | --tiny] [DEVICE]
// DEVICE is cuda or opencl, for each such device, or part of a CPU's description, such as avx2 or
// "2 threads". Without it, the CPU's are compared. --quick takes fewer and smaller shapes, for slow
// simulators, and --tiny fewer still, for Oclgrind.
#include "cases.h"

#include "base/cpu.h"
#include "compute/cpu/cpu.h"
#include "compute/gpu/gpu.h"

#include <stdio.h>

enum {
    MAX_DEVICES = 32,
    MAX_THREADS = 3,
    MAX_COMPLAINTS = 10 // printed for each device
};

typedef struct subject {
    rig rig;
    int passed, failed;
} subject;

typedef struct comparison {
    const char *filter;
    bool quick, tiny, has_gpus;
    subject subjects[MAX_DEVICES]; // the first is the reference
    int count;
} comparison;

// Takes over the device.
static lope_status add_device(comparison *all, lope_device *device, lope_error *error) {
    if (all->count > 0 && !strstr(lope_device_description(device), all->filter)) {
        lope_device_close(device);
        return LOPE_OK;
    }
    if (all->count == MAX_DEVICES) {
        lope_device_close(device);
        return lope_fail(error, LOPE_DEVICE, "there are too many devices: name some");
    }
    rig *added = &all->subjects[all->count++].rig;
    rig_open(added, device, all->quick);
    *error = added->error;
    return error->status;
}

static lope_status add_cpu(comparison *all, const char *instruction_set, int threads,
                           lope_precision precision, lope_error *error) {
    lope_device *device = NULL;
    LOPE_TRY(lope_cpu_open(instruction_set, threads, &device, error));
    lope_cpu_ask_for_precision(device, precision);
    return add_device(all, device, error);
}

static lope_status add_cpus(comparison *all, lope_error *error) {
    const char *name = NULL;
    for (int index = 0; (name = lope_cpu_instruction_set(index)); index++)
        for (int threads = strcmp(name, "plain") == 0 ? 2 : 1; threads <= MAX_THREADS; threads++)
            LOPE_TRY(add_cpu(all, name, threads, LOPE_FP32, error));
    if (lope_probe_cpu().avx512)
        LOPE_TRY(add_cpu(all, LOPE_EMULATED_BF16, 2, LOPE_BF16, error));
    if (lope_probe_cpu().bf16)
        LOPE_TRY(add_cpu(all, NULL, 2, LOPE_BF16, error));
    return LOPE_OK;
}

// Each card, in each precision that it has.
static lope_status add_gpus(comparison *all, lope_device_kind kind, lope_error *error) {
    static lope_survey survey;
    lope_survey_gpus(kind, &survey);
    if (survey.count == 0)
        return lope_fail(error, LOPE_DEVICE, "%s", survey.obstacle.cause);
    lope_precision last = kind == LOPE_DEVICE_CUDA ? LOPE_BF16 : LOPE_FP32;
    for (int index = 0; index < survey.count; index++) {
        if (*survey.cards[index].obstacle.cause)
            continue;
        for (lope_precision precision = LOPE_FP32; precision <= last; precision++) {
            lope_device *device = NULL;
            LOPE_TRY(lope_card_open(kind, index, precision, 2, &device, error));
            if (lope_device_precision(device) == precision)
                LOPE_TRY(add_device(all, device, error));
            else
                lope_device_close(device);
        }
    }
    return LOPE_OK;
}

// The one place that knows the back ends.
static lope_status open_devices(comparison *all, lope_error *error) {
    LOPE_TRY(add_cpu(all, "plain", 1, LOPE_FP32, error));
    bool is_cuda = strncmp(all->filter, "cuda", 4) == 0;
    all->has_gpus = is_cuda || strncmp(all->filter, "opencl", 6) == 0;
    if (all->has_gpus)
        LOPE_TRY(add_gpus(all, is_cuda ? LOPE_DEVICE_CUDA : LOPE_DEVICE_OPENCL, error));
    else
        LOPE_TRY(add_cpus(all, error));
    if (all->count == 1)
        return lope_fail(error, LOPE_DEVICE, "no device matches '%s'", all->filter);
    return LOPE_OK;
}

static const char *description_of(const subject *tested) {
    return lope_device_description(tested->rig.program.device);
}

static void score(subject *tested, const char *name, const char *shape) {
    if (tested->rig.error.status == LOPE_OK)
        tested->passed++;
    else if (tested->failed++ < MAX_COMPLAINTS)
        printf("FAILED %s: %s (%s): %s\n", description_of(tested), name, shape,
               tested->rig.error.message);
}

static void compare_once(comparison *all, const char *name, case_function *play, word rows,
                         word variant) {
    rig *reference = &all->subjects[0].rig;
    for (int i = 0; i < all->count; i++) {
        rig *tested = &all->subjects[i].rig;
        // tf32 and bf16 round so much that samples cross the kinks which the other cases avoid.
        if (lope_device_precision(tested->program.device) != LOPE_FP32 && play != wide_layers &&
            play != many_rows)
            continue;
        rig_play(tested, play, rows, variant);
        if (i == 0)
            rig_check_reference(reference);
        else
            rig_compare(tested, reference);
        score(&all->subjects[i], name, tested->shape);
    }
}

// Every combination of the case's options, with every number of rows or with one of the first few.
static void compare_case(comparison *all, const char *name, case_function *play) {
    static const word rows[] = {17, 1, 7, 63, 2, 15, 16, 64, 100, 129, 300, 401};
    enum {
        QUICK_ROWS = 5,
        TINY_STRIDE = 5
    };
    bool is_off_policy = play == exploring || play == valuing_actions || play == climbing ||
                         play == going_back_frozen;
    bool multiplies = play == going_forward || play == going_backward || play == optimising ||
                      play == meeting_a_nan || play == convolving || play == recurring ||
                      play == normalising || play == embedding;
    bool has_long_rows =
        play == convolving || play == pooling || play == recurring || is_off_policy;
    word stride = all->tiny && (multiplies || is_off_policy) ? TINY_STRIDE : 1;
    word variant = 0;
    do {
        for (size_t i = 0; i < LOPE_COUNT(rows); i++)
            if (!all->quick || i == variant % QUICK_ROWS)
                compare_once(all, name, play, all->tiny && has_long_rows ? 2 : rows[i], variant);
    } while ((variant += stride) < all->subjects[0].rig.variants);
}

// Sizes at which a GPU works differently: large tiles once they fill the card, and several blocks.
static void compare_large_cases(comparison *all) {
    if (all->tiny) { // Oclgrind has one multiprocessor
        compare_once(all, "wide_layers", wide_layers, 66, 3);
        return;
    }
    compare_once(all, "wide_layers", wide_layers, 37, 1);
    if (!all->quick)
        compare_once(all, "wide_layers", wide_layers, 16001, 0);
    for (int i = 1; i < all->count; i++) // a card of one multiprocessor is soon filled
        ((lope_gpu *)all->subjects[i].rig.program.device)->units = 1;
    compare_once(all, "wide_layers", wide_layers, 230, 0);
    if (all->quick)
        return;
    compare_once(all, "wide_layers", wide_layers, 401, 2);
    compare_once(all, "many_rows", many_rows, 70001, 0);
}

static void check_coverage(subject *reference) {
    rig *played = &reference->rig;
    played->error.status = LOPE_OK;
    if (!played->ran_adam)
        lope_set_error(&played->error, LOPE_INVALID, "no case learns");
    for (int kind = 0; kind < LOPE_OP_KINDS; kind++)
        if (!played->ran[kind])
            lope_set_error(&played->error, LOPE_INVALID, "no case has an operation of kind %d",
                           kind);
    score(reference, "coverage", "all cases");
}

static bool compare_all(comparison *all) {
#define COMPARE_CASE(name) compare_case(all, #name, name);
    EACH_CASE(COMPARE_CASE)
    if (all->has_gpus)
        compare_large_cases(all);
    for (word shape = 0; !all->has_gpus && shape < (all->quick ? 1u : 4u); shape++)
        compare_once(all, "wide_layers", wide_layers, all->quick ? 37 : 230, shape);
    check_coverage(&all->subjects[0]);
    int passed = 0, failed = 0;
    for (int i = 0; i < all->count; i++) {
        subject *tested = &all->subjects[i];
        rig_check_arena(&tested->rig);
        score(tested, "the rest of the memory", "all cases");
        printf("%s %s: %d of %d\n", i == 0 ? "reference" : "compared", description_of(tested),
               tested->passed, tested->passed + tested->failed);
        passed += tested->passed;
        failed += tested->failed;
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed == 0;
}

int main(int count, char **arguments) {
    static comparison all = {.filter = ""};
    for (int i = 1; i < count; i++) {
        if (strcmp(arguments[i], "--quick") == 0) {
            all.quick = true;
        } else if (strcmp(arguments[i], "--tiny") == 0) {
            all.quick = all.tiny = true;
        } else if (arguments[i][0] != '-' && !*all.filter) {
            all.filter = arguments[i];
        } else {
            fprintf(stderr, "usage: test_operations [--quick | --tiny] [DEVICE]\n");
            return 2;
        }
    }
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); // what was printed survives a crash
    lope_error error;
    bool opened = open_devices(&all, &error) == LOPE_OK;
    if (!opened)
        fprintf(stderr, "%s\n", error.message);
    bool agreed = opened && compare_all(&all);
    for (int i = 0; i < all.count; i++)
        rig_close(&all.subjects[i].rig);
    return agreed ? 0 : 1;
}
