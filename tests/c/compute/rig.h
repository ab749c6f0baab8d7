// What a case of test_operations works with. A case lays out arrays in an image of the device's
// memory, records a program and runs it. It is called once for the reference and once for each
// other device, with the same random numbers, and must leave the same memory each time.
// Nothing here may need more than the C library: it is also built for other processors.
#ifndef LOPE_TESTS_COMPUTE_RIG_H
#define LOPE_TESTS_COMPUTE_RIG_H

#include "compute/program.h"

// Fills whatever a case has not set. It is a signalling NaN, so that a stray read spoils the
// result, and no arithmetic gives it back.
#define GUARD 0x7FA5A5A5u

enum {
    ARENA_WORDS = 1 << 20,
    MAX_REGIONS = 48
};

typedef union cell {
    word bits;
    float real;
} cell;

typedef enum region_type {
    EXACT,
    FLOATS,
    DOUBLES,
    UNSPECIFIED
} region_type;

typedef struct region {
    const char *name;
    lope_address address;
    word words;
    region_type type;
    double tolerance; // absolute up to 1, and relative above
} region;

typedef struct rig {
    lope_program program;
    cell *image; // [ARENA_WORDS], by address
    word used;
    region regions[MAX_REGIONS];
    int region_count;
    bool expects_nan; // otherwise the reference may not give one

    word rows;
    bool quick;
    word variant, variants; // which combination of options this is, and how many there are
    uint64_t random;
    char shape[256]; // the choices made, for messages

    bool ran[LOPE_OP_KINDS], ran_adam; // in any case so far
    lope_error error;                  // of this case
} rig;

typedef void case_function(rig *self);

// Takes over a device on which nothing is reserved. A failure is left in `error`.
void rig_open(rig *self, lope_device *device, bool quick);
void rig_close(rig *self);

// Leaves the case's memory in `image`, and the device's memory as it was.
void rig_play(rig *self, case_function *play, word rows, word variant);

// Each sets `error` unless all is well.
void rig_check_reference(rig *reference);
void rig_compare(rig *self, const rig *reference);
void rig_check_arena(rig *self);

// The rest is for cases.

// A number below `count`. The case is played with every combination of its options, so it must
// always ask for the same ones.
word option(rig *self, const char *name, word count);

// An awkward width of at most `most`, at random.
word draw_width(rig *self, const char *name, word most);
word draw_below(rig *self, word count);
float draw_between(rig *self, double low, double high);

// These reserve an array, followed by guard words. The first three leave it full of guard words.
lope_address exact_array(rig *self, const char *name, word words);
lope_address float_array(rig *self, const char *name, word count, double tolerance);
lope_address double_array(rig *self, const char *name, word count, double tolerance);
lope_address random_floats(rig *self, const char *name, word count, double low, double high);
lope_address random_words(rig *self, const char *name, word count, word below);
lope_address one_float(rig *self, const char *name, float value);

// Says that the contents of the array at `address` are up to the device.
void leave_unspecified(rig *self, lope_address address);

void fill_floats(rig *self, lope_address address, word count, double low, double high);
void fill_words(rig *self, lope_address address, word count, word below);

// `count` different samples: the first ones, or a list of some of those below 2 x `count`.
lope_selection random_selection(rig *self, word count, bool listed);

// Brings the image to the device, runs the program, and brings the memory back.
void run_steps(rig *self, word first_step, word steps);

#endif
