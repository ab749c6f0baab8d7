// Each `examine` function prints its part, unless under --json, and returns it as JSON: NULL if
// memory ran out.
#include "algo/self_test.h"
#include "base/cpu.h"
#include "cli/command.h"
#include "compute/choice.h"
#include "compute/cpu/cpu.h"
#include "compute/survey.h"
#include "config/json.h"

#include <string.h>

enum {
    LABEL_COLUMNS = 16
};

typedef struct examination {
    lope_console *console;
    char failed[256]; // the devices whose self-tests failed
    lope_survey survey;
} examination;

static void heading(const examination *self, const char *text) {
    if (!self->console->json)
        lope_print(stdout, "%s", text);
}

// An empty text prints nothing. Each line is flushed, to be seen even if a driver hangs or crashes.
static LOPE_PRINTF(3, 4) void say(const examination *self, const char *label, const char *format,
                                  ...) {
    if (self->console->json)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(text, sizeof text, format, arguments);
    va_end(arguments);
    lope_print_labelled(stdout, label, LABEL_COLUMNS, text);
    fflush(stdout);
}

static void begin_section(const examination *self, const char *title) {
    heading(self, "");
    heading(self, title);
}

static void add_to_list(char *list, size_t size, const char *item) {
    size_t used = strlen(list);
    lope_format(list + used, size - used, "%s%s", used ? ", " : "", item);
}

// A driver's text need not be UTF-8.
static json_t *text_or_null(const char *text) {
    return *text ? json_string_nocheck(text) : json_null();
}

static json_t *examine_obstacle(const examination *self, const lope_obstacle *obstacle) {
    if (!*obstacle->cause)
        return json_null();
    say(self, "  unusable", "%s", obstacle->cause);
    say(self, "  remedy", "%s", obstacle->remedy);
    return json_pack("{s:o, s:o}", "cause", text_or_null(obstacle->cause), "remedy",
                     text_or_null(obstacle->remedy));
}

// The self-test would fail too, but in words meant for someone who asked to train on the card.
static bool card_opens(lope_device_kind kind, int index, lope_error *error) {
    lope_device *device = NULL;
    if (lope_card_open(kind, index, LOPE_FP32, 1, &device, error) != LOPE_OK)
        return false;
    lope_device_close(device);
    return true;
}

static json_t *examine_self_test(examination *self, lope_device_kind kind, int index) {
    bool is_cpu = kind == LOPE_DEVICE_CPU;
    const char *device = is_cpu ? "cpu" : self->survey.cards[index].id;
    lope_error error;
    double difference = NAN;
    bool passed = (is_cpu || card_opens(kind, index, &error)) &&
                  lope_self_test(device, &difference, &error) == LOPE_OK;
    if (passed) {
        say(self, "  self-test", "passed: its update differs from one CPU thread's by %.2g",
            difference);
    } else {
        say(self, "  self-test", "FAILED: %s", error.message);
        add_to_list(self->failed, sizeof self->failed, device);
    }
    return json_pack("{s:b, s:o, s:o}", "passed", passed, "difference",
                     lope_json_number(difference), "error",
                     text_or_null(passed ? "" : error.message));
}

static json_t *examine_instruction_sets(const examination *self) {
    char list[128] = "";
    json_t *names = json_array();
    const char *name = NULL;
    for (int index = 0; (name = lope_cpu_instruction_set(index)); index++) {
        add_to_list(list, sizeof list, name);
        if (json_array_append_new(names, json_string(name)) != 0) {
            json_decref(names);
            return NULL;
        }
    }
    say(self, "  instructions", "%s", list);
    return names;
}

static json_t *examine_cores(const examination *self, const lope_machine *machine) {
    int usable = lope_usable_cores();
    const char *limit = machine->allowed_cores < machine->cores ? "affinity" : "";
    if (usable < machine->allowed_cores)
        limit = "container";
    if (*limit)
        say(self, "  cores", "%d of %d, by this process's %s limit", usable, machine->cores, limit);
    else
        say(self, "  cores", "%d", usable);
    return json_pack("{s:i, s:i, s:o}", "usable", usable, "installed", machine->cores, "limited_by",
                     text_or_null(limit));
}

static json_t *examine_memory(const examination *self, const lope_machine *machine) {
    size_t usable = lope_usable_memory();
    const char *limit = usable < machine->memory ? "container" : "";
    if (*limit)
        say(self, "  memory", "%s of %s, by this process's %s limit",
            lope_format_size((double)usable).text, lope_format_size((double)machine->memory).text,
            limit);
    else
        say(self, "  memory", "%s", lope_format_size((double)usable).text);
    return json_pack("{s:I, s:I, s:o}", "usable", (json_int_t)usable, "installed",
                     (json_int_t)machine->memory, "limited_by", text_or_null(limit));
}

static json_t *examine_cpu(examination *self) {
    lope_machine machine = lope_describe_machine();
    begin_section(self, "CPU");
    say(self, "  model", "%s", machine.model);
    json_t *sets = examine_instruction_sets(self);
    json_t *cores = examine_cores(self, &machine);
    json_t *memory = examine_memory(self, &machine);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "model", text_or_null(machine.model),
                     "instruction_sets", sets, "cores", cores, "memory", memory, "self_test",
                     examine_self_test(self, LOPE_DEVICE_CPU, 0));
}

static const char *kind_of(const lope_card *card) {
    if (!card->is_gpu)
        return "not a GPU: used only when asked for by name";
    return card->is_built_in ? "a GPU built into the processor: auto does not take it" : "a GPU";
}

static json_t *examine_card(examination *self, lope_device_kind kind, int index) {
    const lope_card *card = &self->survey.cards[index];
    heading(self, "");
    say(self, "  device", "%s", card->id);
    say(self, "  model", "%s", card->model);
    say(self, "  kind", "%s", kind_of(card));
    say(self, "  memory", "%s", lope_format_size((double)card->memory).text);
    say(self, "  details", "%s", card->details);
    say(self, "  UUID", "%s", card->uuid);
    json_t *obstacle = examine_obstacle(self, &card->obstacle);
    json_t *self_test = *card->obstacle.cause ? json_null() : examine_self_test(self, kind, index);
    return json_pack("{s:s, s:o, s:b, s:b, s:I, s:o, s:o, s:o, s:o}", "id", card->id, "model",
                     text_or_null(card->model), "is_gpu", card->is_gpu, "is_built_in",
                     card->is_built_in, "memory", (json_int_t)card->memory, "details",
                     text_or_null(card->details), "uuid", text_or_null(card->uuid), "obstacle",
                     obstacle, "self_test", self_test);
}

static json_t *examine_back_end(examination *self, lope_device_kind kind, const char *title) {
    const lope_survey *survey = &self->survey;
    begin_section(self, title);
    lope_survey_gpus(kind, &self->survey);
    say(self, "  driver", "%s", survey->driver);
    json_t *obstacle = examine_obstacle(self, &survey->obstacle), *cards = json_array();
    bool whole = true;
    for (int index = 0; whole && index < survey->count; index++)
        whole = json_array_append_new(cards, examine_card(self, kind, index)) == 0;
    json_t *examined = json_pack("{s:o, s:o, s:O}", "driver", text_or_null(survey->driver),
                                 "obstacle", obstacle, "devices", whole ? cards : NULL);
    json_decref(cards);
    return examined;
}

static json_t *examine_choice(const examination *self, const char *label, lope_workload workload) {
    lope_hardware hardware = {.kind = LOPE_DEVICE_AUTO};
    lope_device *device = NULL;
    lope_error error;
    bool opened = lope_device_open(&hardware, workload, &device, &error) == LOPE_OK;
    const char *text = opened ? lope_device_description(device) : error.message;
    say(self, label, "%s", text);
    json_t *choice = json_pack("{s:s?, s:o}", "device", opened ? lope_device_name(device) : NULL,
                               "description", text_or_null(text));
    if (opened)
        lope_device_close(device);
    return choice;
}

// Small is about the size of the defaults, and large that of thousands of copies.
static json_t *examine_auto(const examination *self) {
    begin_section(self, "What --device auto takes");
    json_t *small =
        examine_choice(self, "  small runs",
                       (lope_workload){.step_flops = 1e7, .learning_steps = 32, .env_steps = 128});
    json_t *large =
        examine_choice(self, "  large runs",
                       (lope_workload){.step_flops = 1e10, .learning_steps = 16, .env_steps = 32});
    return json_pack("{s:o, s:o}", "small", small, "large", large);
}

static json_t *examine(examination *self) {
    heading(self, "lope " LOPE_VERSION_TEXT);
    json_t *cpu = examine_cpu(self);
    json_t *cuda = examine_back_end(self, LOPE_DEVICE_CUDA, "CUDA");
    json_t *opencl = examine_back_end(self, LOPE_DEVICE_OPENCL, "OpenCL");
    json_t *choices = examine_auto(self);
    return json_pack("{s:s, s:b, s:o, s:o, s:o, s:o}", "version", LOPE_VERSION_TEXT, "passed",
                     !*self->failed, "cpu", cpu, "cuda", cuda, "opencl", opencl, "auto", choices);
}

static int doctor(const lope_arguments *arguments, lope_console *console) {
    (void)arguments;
    examination self = {.console = console};
    int exit_status = lope_report_output(console, examine(&self));
    if (exit_status != 0 || !*self.failed)
        return exit_status;
    lope_console_insist(console, "error: the self-test failed on %s", self.failed);
    return LOPE_EXIT_FAILED;
}

const lope_command lope_doctor_command = {
    {"doctor", "", 0, 0, 0},
    "show the CPU and the GPUs, and test each",
    "Shows the CPU, the cores and memory that this process may use, and every CUDA and OpenCL "
    "device. Each makes two tiny PPO updates, which must agree with one CPU thread's. For whatever "
    "cannot be used, it gives the cause and the remedy. The exit status is 1 if a self-test fails.",
    "lope doctor --json",
    doctor};
