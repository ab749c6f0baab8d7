#include "base/mpi.h"

#include "base/clock.h"
#include "base/library.h"
#include "base/process.h"

#include <math.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// A pointer in Open MPI and an int in MPICH. On the little-endian 64-bit machines that lope runs
// on, both are passed alike.
typedef intptr_t handle;

enum {
    WORLD,
    BYTE,
    FLOAT,
    DOUBLE,
    SUM,
    MAX,
    NO_INFO,
    HANDLES
};

static const struct {
    const char *in_open_mpi;
    handle in_mpich;
} handles[HANDLES] = {
    [WORLD] = {"ompi_mpi_comm_world", 0x44000000}, [BYTE] = {"ompi_mpi_byte", 0x4c00010d},
    [FLOAT] = {"ompi_mpi_float", 0x4c00040a},      [DOUBLE] = {"ompi_mpi_double", 0x4c00080b},
    [SUM] = {"ompi_mpi_op_sum", 0x58000003},       [MAX] = {"ompi_mpi_op_max", 0x58000001},
    [NO_INFO] = {"ompi_mpi_info_null", 0x1c000000}};

enum {
    THREAD_SERIALIZED = 2
};

// By default a call that fails ends the job, so what they return says nothing.
#define FUNCTIONS(X)                                                                               \
    X(Initialized, (int *))                                                                        \
    X(Init_thread, (int *, char ***, int, int *))                                                  \
    X(Finalize, (void))                                                                            \
    X(Comm_rank, (handle, int *))                                                                  \
    X(Comm_size, (handle, int *))                                                                  \
    X(Comm_split_type, (handle, int, int, handle, handle *))                                       \
    X(Comm_free, (handle *))                                                                       \
    X(Iallreduce, (handle, void *, int, handle, handle, handle, handle *))                         \
    X(Test, (handle *, int *, handle))                                                             \
    X(Allreduce, (handle, void *, int, handle, handle, handle))                                    \
    X(Bcast, (void *, int, handle, int, handle))                                                   \
    X(Send, (const void *, int, handle, int, int, handle))                                         \
    X(Recv, (void *, int, handle, int, int, handle, handle))

struct lope_mpi {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DECLARE(name, parameters) int(*name) parameters;
    FUNCTIONS(DECLARE)
    handle of[HANDLES], in_place, no_status;
    int same_machine;
    lope_place place;
};

static int number_in(const char *variable) {
    const char *text = lope_variable_value(variable);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= INT32_MAX ? (int)number : 0;
}

// A batch script has SLURM_PROCID too, but only what srun starts has a step.
static const struct {
    const char *name, *rank, *size;
} known[LOPE_LAUNCHERS] = {{"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                           {"the launcher", "PMI_RANK", "PMI_SIZE"},
                           {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

const char *lope_launcher_variable(int launcher) {
    return known[launcher].size;
}

lope_launcher lope_find_launcher(void) {
    for (size_t i = 0; i < LOPE_COUNT(known); i++)
        if (number_in(known[i].size) > 0)
            return (lope_launcher){known[i].name, number_in(known[i].rank),
                                   number_in(known[i].size), i == 1};
    return (lope_launcher){.size = 1};
}

// It is never closed, since MPI leaves handlers behind.
static lope_status open_library(lope_launcher launcher, lope_library **library, lope_error *error) {
    const char *named = lope_variable_value("LOPE_MPI_LIBRARY");
    if (named && *named)
        return lope_library_open(named, library, error) == LOPE_OK
                   ? LOPE_OK
                   : lope_prefix_error(error,
                                       "LOPE_MPI_LIBRARY is %s, which cannot be loaded: ", named);
    static const char *const names[] = {"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"};
    for (size_t i = launcher.speaks_pmi; i < LOPE_COUNT(names) + launcher.speaks_pmi; i++)
        if (lope_library_open(names[i % LOPE_COUNT(names)], library, error) == LOPE_OK)
            return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "several learners need MPI, and none of %s, %s and %s can be "
                     "loaded: " LOPE_MPI_REMEDY ", or give its path in LOPE_MPI_LIBRARY",
                     names[0], names[1], names[2]);
}

static lope_status load(lope_mpi *mpi, lope_launcher launcher, lope_error *error) {
    lope_library *library = NULL;
    LOPE_TRY(open_library(launcher, &library, error));
    bool is_open_mpi = lope_library_function(library, handles[WORLD].in_open_mpi) != NULL;
    bool is_known = is_open_mpi || lope_library_function(library, "MPIR_Dup_fn");
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FIND(name, parameters)                                                                     \
    mpi->name = (int(*) parameters)lope_library_function(library, "MPI_" #name);                   \
    is_known &= mpi->name != NULL;
    // NOLINTEND(bugprone-macro-parentheses)
    FUNCTIONS(FIND)
    if (!is_known)
        return lope_fail(error, LOPE_INVALID,
                         "the MPI library is neither Open MPI nor of the MPICH family, or is older "
                         "than MPI 3");
    for (int i = 0; i < HANDLES; i++)
        mpi->of[i] = is_open_mpi ? (handle)lope_library_function(library, handles[i].in_open_mpi)
                                 : handles[i].in_mpich;
    mpi->in_place = is_open_mpi ? 1 : -1;
    mpi->no_status = mpi->same_machine = is_open_mpi ? 0 : 1;
    return LOPE_OK;
}

static lope_status join(lope_mpi *mpi, lope_error *error) {
    lope_launcher launcher = lope_find_launcher();
    LOPE_TRY(load(mpi, launcher, error));
    int was_joined = 0, threads = 0;
    mpi->Initialized(&was_joined);
    if (was_joined)
        return lope_fail(error, LOPE_INVALID,
                         "this process has used MPI already, and the ranks that %s starts can be "
                         "the learners of only one algorithm: launch the program again for another",
                         launcher.name);
    mpi->Init_thread(NULL, NULL, THREAD_SERIALIZED, &threads);
    lope_place *place = &mpi->place;
    mpi->Comm_rank(mpi->of[WORLD], &place->rank);
    mpi->Comm_size(mpi->of[WORLD], &place->size);
    if (place->size != launcher.size) {
        mpi->Finalize();
        return lope_fail(error, LOPE_INVALID,
                         "%s started %d processes, but the MPI library sees %d. Use that library's "
                         "own mpirun, or srun --mpi=pmix, or name the library in LOPE_MPI_LIBRARY",
                         launcher.name, launcher.size, place->size);
    }
    handle machine = 0;
    mpi->Comm_split_type(mpi->of[WORLD], mpi->same_machine, 0, mpi->of[NO_INFO], &machine);
    mpi->Comm_rank(machine, &place->local_rank);
    mpi->Comm_size(machine, &place->local_size);
    mpi->Comm_free(&machine);
    return LOPE_OK;
}

lope_status lope_mpi_join(lope_mpi **joined, lope_place *place, lope_error *error) {
    lope_mpi *mpi = calloc(1, sizeof *mpi);
    lope_status status = mpi ? join(mpi, error) : lope_out_of_memory(error);
    if (status != LOPE_OK) {
        free(mpi);
        return status;
    }
    *joined = mpi;
    *place = mpi->place;
    return LOPE_OK;
}

// MPI's own waits spin, and this one may last for as long as a script is idle.
static void await(const lope_mpi *mpi, handle request) {
    double start = lope_seconds();
    for (int is_done = 0; mpi->Test(&request, &is_done, mpi->no_status), !is_done;) {
        double waited = lope_seconds() - start;
        if (waited < 2e-3)
            sched_yield();
        else
            lope_sleep(fmin(waited / 32, 5e-3));
    }
}

// Each exchange opens with this, so that a rank that has failed can tell those that wait for it.
static void call_roll(const lope_mpi *mpi, lope_exchange *asked) {
    int size = mpi->place.size;
    double roll[] = {asked->kind == LOPE_ALARM ? size - mpi->place.rank : 0, asked->kind,
                     asked->bytes};
    handle request = 0;
    mpi->Iallreduce(mpi->in_place, roll, LOPE_COUNT(roll), mpi->of[DOUBLE], mpi->of[MAX],
                    mpi->of[WORLD], &request);
    await(mpi, request);
    asked->kind = (lope_exchange_kind)roll[1];
    asked->bytes = (int)roll[2];
    if (roll[0] > 0)
        *asked =
            (lope_exchange){LOPE_ALARM, sizeof(lope_error), size - (int)roll[0], LOPE_EVERY_RANK};
}

void lope_mpi_exchange(lope_mpi *mpi, lope_exchange *exchange, void *data) {
    if (exchange->kind == LOPE_LEAVE) {
        mpi->Finalize();
        free(mpi);
        return;
    }
    bool adds_zeros = exchange->kind == LOPE_WHATEVER;
    call_roll(mpi, exchange);
    const handle *of = mpi->of;
    int bytes = exchange->bytes, rank = mpi->place.rank;
    if (adds_zeros)
        memset(data, 0, (size_t)bytes);
    if (bytes == 0)
        return;
    if (exchange->kind == LOPE_SUM_FLOATS)
        mpi->Allreduce(mpi->in_place, data, bytes / 4, of[FLOAT], of[SUM], of[WORLD]);
    else if (exchange->kind == LOPE_SUM_DOUBLES)
        mpi->Allreduce(mpi->in_place, data, bytes / 8, of[DOUBLE], of[SUM], of[WORLD]);
    else if (exchange->to == LOPE_EVERY_RANK)
        mpi->Bcast(data, bytes, of[BYTE], exchange->from, of[WORLD]);
    else if (rank == exchange->from)
        mpi->Send(data, bytes, of[BYTE], exchange->to, 0, of[WORLD]);
    else if (rank == exchange->to)
        mpi->Recv(data, bytes, of[BYTE], exchange->from, 0, of[WORLD], mpi->no_status);
}
