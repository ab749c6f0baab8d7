// A program is a list of passes, each a list of operations over some rows. An algorithm records it
// once and runs it many times, and never asks which device is underneath.
//
// A device may take a pass's rows through all its operations in blocks of any size, in any order
// and at the same time. A pass sees everything that earlier passes and earlier steps wrote, with
// one exception: in a program of one pass that does not learn, a row sees only its own earlier
// steps.
#ifndef LOPE_COMPUTE_PROGRAM_H
#define LOPE_COMPUTE_PROGRAM_H

#include "compute/device.h"

enum {
    LOPE_MAX_HOST_ARRAYS = 8
};

// An array in the device's memory, a row for each of the pass's rows, that a host function uses.
typedef struct lope_host_array {
    lope_address address;
    word width;
    bool written; // by the host function, and by nothing else while the program runs
} lope_host_array;

// It is given the start of each array, all in one block of host memory, and works on some of the
// rows. Calls for different rows may come from different threads at once.
typedef void lope_host_function(void *context, void *const *arrays, size_t first, size_t rows);

typedef struct lope_host_call {
    lope_host_function *call;
    void *context;
    lope_host_array arrays[LOPE_MAX_HOST_ARRAYS];
    int array_count;
} lope_host_call;

typedef struct lope_interlude lope_interlude;

// Work of the host's in the middle of a pass, on all its rows at once. It is called on the thread
// that runs the program, and reads and writes the device as it needs.
struct lope_interlude {
    lope_status (*call)(const lope_interlude *interlude, lope_device *device, word step,
                        lope_error *error);
    void *context;
    word words[3];        // for `call`
    word first_row, rows; // the pass's, filled in when it is recorded
};

typedef struct lope_pass {
    size_t first_op, op_count;
    word first_row, rows;
    word group;            // rows that stay together
    word columns;          // of scratch
    lope_address gradient; // the part of the gradient that this pass computes
    word gradient_size;
    lope_host_call host; // `call` is NULL if there is none
} lope_pass;

// Starts as {.device = ...}. Back ends read the fields; everyone else uses the functions.
typedef struct lope_program {
    lope_device *device;
    lope_op *ops;
    size_t op_count, op_capacity;
    lope_pass *passes;
    size_t pass_count, pass_capacity;
    bool learns; // each step ends with `adam`
    lope_adam_op adam;
    bool out_of_memory;        // while recording; reported when it is run
    void *plan;                // the back end's, made at the first run
    lope_interlude interlude;  // follows these passes, and then
    struct lope_program *rest; // this does; owned, and NULL if there is no interlude
} lope_program;

// Forgets the recording, so that another can begin.
void lope_program_clear(lope_program *program);
void lope_program_release(lope_program *program);

// Gives an empty program the recording of another, which has no interlude. It only reads that one.
void lope_program_copy(lope_program *program, const lope_program *from);

// Begins a pass, which the calls after it add to.
void lope_program_pass(lope_program *program, word rows);

// The same, with its rows numbered from `first_row`. It neither learns nor calls the host.
void lope_program_pass_from(lope_program *program, word first_row, word rows);

// Keeps the pass's rows together in groups of so many, of which it has a whole number.
void lope_program_group(lope_program *program, word rows);

// Scratch for the pass: `width` columns, or a row-major matrix that wide. It starts undefined.
lope_column lope_program_scratch(lope_program *program, word width);

void lope_program_add(lope_program *program, lope_op op);

// Adds an operation, given its kind, its member of lope_op, and that member's fields.
#define LOPE_ADD_OP(program, op_kind, member, ...)                                                 \
    lope_program_add(program, (lope_op){.kind = (op_kind), .as.member = __VA_ARGS__})

// At most one a pass.
void lope_program_call_host(lope_program *program, const lope_host_call *call);

// The pass goes on after it, with the same rows, but its scratch is then undefined.
void lope_program_interlude(lope_program *program, lope_interlude interlude);

// One past the number of the open pass's last row.
word lope_program_rows_end(lope_program *program);

// Declares the words that the pass's backward operations fill. Both are multiples of 16. Only a
// program that ends in lope_program_optimise has such operations. In a pass that has no
// operations at all, an interlude has filled those words.
void lope_program_differentiates(lope_program *program, lope_address gradient, word size);

// Ends the recording. Its passes must be independent, and their gradients must tile Adam's. On a
// device with peers, Adam clips and applies the weighted mean of all their gradients.
void lope_program_optimise(lope_program *program, const lope_adam_op *adam);

// Readies the device for it now, and not at its first run, so that a lack of memory shows early.
lope_status lope_program_prepare(lope_program *program, lope_error *error);

// Runs the whole program once for each step from `first_step`. It may return before the work is
// done; a read waits for it.
lope_status lope_program_run(lope_program *program, word first_step, word steps, lope_error *error);

// Runs `program` from step 0, and then `follower` once. Each is one pass that does not learn. The
// follower has as many rows for each step, which need no later step and disturb none. So threads
// that the program leaves idle may start on them early.
lope_status lope_program_run_followed(lope_program *program, word steps, lope_program *follower,
                                      lope_error *error);

#endif
