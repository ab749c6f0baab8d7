#include "rig.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    GUARD_WORDS = 32, // after each array, at least
    // Before the first, since fields left at 0 point there. It also feeds `spoil_scratch`.
    LEADING_WORDS = 4096
};

static void require(bool condition, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "a case is at fault: %s\n", complaint);
    abort();
}

static bool is_sound(const rig *self) {
    return self->error.status == LOPE_OK;
}

static void fill_guards(cell *cells, word count) {
    for (word i = 0; i < count; i++)
        cells[i].bits = GUARD;
}

static void clear_device(rig *self, word words) {
    cell guards[1024];
    fill_guards(guards, LOPE_COUNT(guards));
    for (word at = 0; at < words; at += LOPE_COUNT(guards))
        lope_device_write(self->program.device, at, guards, LOPE_COUNT(guards), &self->error);
}

// One arena serves every case, since a device gives no memory back and may be slow to open.
void rig_open(rig *self, lope_device *device, bool quick) {
    *self = (rig){.program.device = device, .quick = quick, .used = ARENA_WORDS};
    self->image = malloc(ARENA_WORDS * sizeof(cell));
    require(self->image != NULL, "out of memory");
    require(lope_device_reserve(device, ARENA_WORDS) == 0, "the device is in use");
    clear_device(self, ARENA_WORDS);
}

void rig_close(rig *self) {
    lope_program_release(&self->program);
    lope_device_close(self->program.device);
    free(self->image);
}

void rig_play(rig *self, case_function *play, word rows, word variant) {
    fill_guards(self->image, self->used);
    self->used = LEADING_WORDS;
    self->region_count = 0;
    self->expects_nan = false;
    self->rows = rows;
    self->variant = variant;
    self->variants = 1;
    self->random = (uint64_t)rows << 32 | variant;
    self->error.status = LOPE_OK;
    lope_format(self->shape, sizeof self->shape, "rows %u", rows);
    lope_program_clear(&self->program);
    play(self);
    clear_device(self, self->used);
}

static word note(rig *self, const char *name, word value) {
    size_t used = strlen(self->shape);
    lope_format(self->shape + used, sizeof self->shape - used, ", %s %u", name, value);
    return value;
}

word option(rig *self, const char *name, word count) {
    word value = self->variant / self->variants % count;
    self->variants *= count;
    return note(self, name, value);
}

// SplitMix64, so that inputs owe nothing to the generator under test.
static word draw_bits(rig *self) {
    uint64_t bits = self->random += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return (word)(bits >> 32);
}

word draw_below(rig *self, word count) {
    return (word)((uint64_t)draw_bits(self) * count >> 32);
}

float draw_between(rig *self, double low, double high) {
    return (float)(low + (high - low) * (draw_bits(self) / 4294967296.0));
}

word draw_width(rig *self, const char *name, word most) {
    static const word widths[] = {1, 2, 3, 4, 5, 8, 11, 16, 17, 33, 50, 64, 100, 128, 257};
    most = self->quick && most > 33 ? 33 : most;
    word count = 1;
    while (count < LOPE_COUNT(widths) && widths[count] <= most)
        count++;
    return note(self, name, widths[draw_below(self, count)]);
}

static lope_address add_region(rig *self, region added) {
    added.address = self->used;
    self->used += (word)lope_round_up(added.words, 16) + GUARD_WORDS;
    require(self->region_count < MAX_REGIONS && self->used <= ARENA_WORDS, "too much memory");
    self->regions[self->region_count++] = added;
    return added.address;
}

lope_address exact_array(rig *self, const char *name, word words) {
    return add_region(self, (region){name, 0, words, EXACT, 0});
}

lope_address float_array(rig *self, const char *name, word count, double tolerance) {
    return add_region(self, (region){name, 0, count, FLOATS, tolerance});
}

lope_address double_array(rig *self, const char *name, word count, double tolerance) {
    return add_region(self, (region){name, 0, 2 * count, DOUBLES, tolerance});
}

void leave_unspecified(rig *self, lope_address address) {
    for (int i = 0; i < self->region_count; i++)
        if (self->regions[i].address == address)
            self->regions[i].type = UNSPECIFIED;
}

void fill_floats(rig *self, lope_address address, word count, double low, double high) {
    for (word i = 0; i < count; i++)
        self->image[address + i].real = draw_between(self, low, high);
}

void fill_words(rig *self, lope_address address, word count, word below) {
    for (word i = 0; i < count; i++)
        self->image[address + i].bits = draw_below(self, below);
}

lope_address random_floats(rig *self, const char *name, word count, double low, double high) {
    lope_address address = exact_array(self, name, count);
    fill_floats(self, address, count, low, high);
    return address;
}

lope_address random_words(rig *self, const char *name, word count, word below) {
    lope_address address = exact_array(self, name, count);
    fill_words(self, address, count, below);
    return address;
}

lope_address one_float(rig *self, const char *name, float value) {
    lope_address address = exact_array(self, name, 1);
    self->image[address].real = value;
    return address;
}

lope_selection random_selection(rig *self, word count, bool listed) {
    if (!listed)
        return (lope_selection){LOPE_NONE, count};
    lope_address list = exact_array(self, "list", count);
    for (word i = 0; i < count; i++)
        self->image[list + i].bits = 2 * i + draw_below(self, 2);
    return (lope_selection){list, count};
}

// Scratch starts undefined, so fill it with NaNs: a head of no inputs spreads its bias over it.
static void spoil_scratch(rig *self) {
    const lope_program *program = &self->program;
    word rows = 0, columns = 0;
    for (size_t i = 0; i < program->pass_count; i++) {
        const lope_pass *pass = &program->passes[i];
        rows += pass->columns ? (word)lope_round_up(pass->rows, 16) : 0;
        columns = pass->columns > columns ? pass->columns : columns;
    }
    if (columns == 0)
        return;
    require(columns <= LEADING_WORDS, "too much scratch");
    lope_program spoiler = {.device = program->device};
    lope_program_pass(&spoiler, rows);
    LOPE_ADD_OP(&spoiler, LOPE_OP_HEAD, linear,
                {.y = lope_program_scratch(&spoiler, columns),
                 .outputs = columns,
                 .activation = LOPE_LINEAR,
                 .kept = LOPE_NONE});
    lope_program_run(&spoiler, 0, 1, &self->error);
    lope_program_release(&spoiler);
}

void run_steps(rig *self, word first_step, word steps) {
    lope_program *program = &self->program;
    for (size_t i = 0; i < program->op_count; i++)
        self->ran[program->ops[i].kind] = true;
    self->ran_adam |= program->learns;

    lope_device_write(program->device, 0, self->image, self->used, &self->error);
    spoil_scratch(self);
    // In two runs with no read between, which a device must keep in order.
    word early = steps / 3;
    if (is_sound(self) && early > 0)
        lope_program_run(program, first_step, early, &self->error);
    if (is_sound(self))
        lope_program_run(program, first_step + early, steps - early, &self->error);
    if (is_sound(self))
        lope_device_read(program->device, 0, self->image, self->used, &self->error);
}

static double number_at(const rig *self, const region *array, word offset) {
    const cell *at = &self->image[array->address + offset];
    if (array->type != DOUBLES)
        return at->real;
    double value = 0;
    memcpy(&value, at, sizeof value);
    return value;
}

static word step_of(const region *array) {
    return array->type == DOUBLES ? 2 : 1;
}

static void check_guards(rig *self, word begin, word end, const char *before) {
    for (word at = begin; at < end && is_sound(self); at++)
        if (self->image[at].bits != GUARD)
            lope_set_error(&self->error, LOPE_DEVICE, "a stray write, %u words after %s",
                           at - begin, before);
}

static void check_all_guards(rig *self) {
    check_guards(self, 0, LEADING_WORDS, "address 0");
    for (int i = 0; i < self->region_count; i++) {
        const region *array = &self->regions[i];
        word end = i + 1 < self->region_count ? array[1].address : self->used;
        check_guards(self, array->address + array->words, end, array->name);
    }
}

// Two devices also agree if both compute nothing, or only NaNs.
void rig_check_reference(rig *reference) {
    check_all_guards(reference);
    bool has_nan = false;
    for (int i = 0; i < reference->region_count; i++) {
        const region *array = &reference->regions[i];
        if (array->type != FLOATS && array->type != DOUBLES)
            continue;
        for (word at = 0; at < array->words; at += step_of(array))
            has_nan |= reference->image[array->address + at].bits != GUARD &&
                       !isfinite(number_at(reference, array, at));
    }
    if (is_sound(reference) && has_nan != reference->expects_nan)
        lope_set_error(&reference->error, LOPE_DEVICE,
                       has_nan ? "a result is not finite" : "the NaN was lost");
}

static bool agrees(const rig *self, const rig *reference, const region *array, word at) {
    const cell *found = &self->image[array->address + at];
    const cell *expected = &reference->image[array->address + at];
    if (found[0].bits == expected[0].bits &&
        (array->type != DOUBLES || found[1].bits == expected[1].bits))
        return true;
    if (array->type == EXACT || found->bits == GUARD || expected->bits == GUARD)
        return false;
    double value = number_at(self, array, at), wanted = number_at(reference, array, at);
    if (isnan(wanted))
        return isnan(value);
    // TF32 keeps 10 bits of a product's operands, and bf16 keeps 7.
    static const double slack[] = {[LOPE_FP32] = 1, [LOPE_TF32] = 500, [LOPE_BF16] = 4000};
    double tolerance = array->tolerance * slack[lope_device_precision(self->program.device)];
    return fabs(value - wanted) <= tolerance * fmax(1, fabs(wanted));
}

void rig_compare(rig *self, const rig *reference) {
    check_all_guards(self);
    for (int i = 0; i < self->region_count; i++) {
        const region *array = &self->regions[i];
        if (array->type == UNSPECIFIED)
            continue;
        for (word at = 0; at < array->words && is_sound(self); at += step_of(array))
            if (!agrees(self, reference, array, at))
                lope_set_error(&self->error, LOPE_DEVICE,
                               "%s[%u] is %.9g (%08x), and the reference has %.9g (%08x)",
                               array->name, at / step_of(array), number_at(self, array, at),
                               self->image[array->address + at].bits,
                               number_at(reference, array, at),
                               reference->image[array->address + at].bits);
    }
}

// Every case cleared what it used, so anything left was written beyond that.
void rig_check_arena(rig *self) {
    self->error.status = LOPE_OK;
    self->used = ARENA_WORDS;
    lope_device_read(self->program.device, 0, self->image, ARENA_WORDS, &self->error);
    check_guards(self, 0, ARENA_WORDS, "address 0");
}
