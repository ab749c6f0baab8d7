// MPI, loaded at run time: Open MPI or the MPICH family, whose handles differ. A process can join
// only once. The ranks take part in one exchange after another, all in the same order.
#ifndef LOPE_BASE_MPI_H
#define LOPE_BASE_MPI_H

#include "base/error.h"

// What the environment says of the launcher that started this process.
typedef struct lope_launcher {
    const char *name; // NULL if there is none
    int rank, size;
    bool speaks_pmi; // as MPICH does, and Open MPI does not
} lope_launcher;

lope_launcher lope_find_launcher(void);

enum {
    LOPE_LAUNCHERS = 3
};

// A process that lacks this variable does not find that launcher.
const char *lope_launcher_variable(int launcher);

enum {
    LOPE_EXCHANGE_BYTES = 4 << 20, // the most in one
    LOPE_EVERY_RANK = -1
};

typedef enum lope_exchange_kind {
    LOPE_WHATEVER, // as the others ask, which must be a sum or a meeting; it adds zeros
    LOPE_MEET,
    LOPE_SUM_FLOATS,
    LOPE_SUM_DOUBLES,
    LOPE_CARRY, // bytes from one rank
    LOPE_ALARM, // a lope_error, to all. It takes the place of whatever the others ask.
    LOPE_LEAVE  // this rank only
} lope_exchange_kind;

// On return, it says what took place.
typedef struct lope_exchange {
    lope_exchange_kind kind;
    int bytes, from, to;
} lope_exchange;

typedef struct lope_place {
    int rank, size;
    int local_rank, local_size; // among those on its machine
} lope_place;

typedef struct lope_mpi lope_mpi;

// Waits for every rank that the launcher started.
lope_status lope_mpi_join(lope_mpi **joined, lope_place *place, lope_error *error);

// `data` has room for LOPE_EXCHANGE_BYTES. LOPE_LEAVE frees `mpi`. If a rank dies, the launcher
// ends the others.
void lope_mpi_exchange(lope_mpi *mpi, lope_exchange *exchange, void *data);

#define LOPE_MPI_REMEDY                                                                            \
    "install Open MPI (Debian and Ubuntu: apt-get install openmpi-bin; Fedora: dnf install "       \
    "openmpi, then module load mpi)"

#endif
