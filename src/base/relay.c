#include "base/relay.h"

#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Ranks are mpirun's children, so they inherit no descriptor. These variables hold paths to them.
enum {
    LIFELINE,
    REQUESTS,
    REPLIES,
    MEMORY,
    ENDS
};

static const char *const variables[ENDS] = {"LOPE_RELAY_LIFELINE", "LOPE_RELAY_REQUESTS",
                                            "LOPE_RELAY_REPLIES", "LOPE_RELAY_MEMORY"};

static const double patience_s = 10;

typedef struct shared_memory {
    lope_error failure; // of rank 0 to join
    _Alignas(64) char data[LOPE_EXCHANGE_BYTES];
} shared_memory;

struct lope_relay {
    lope_channel ends[ENDS], writers[MEMORY];
    shared_memory *memory;
    lope_process *mpirun;
    int size;
};

static lope_status map(int descriptor, shared_memory **memory, lope_error *error) {
    void *mapped = mmap(NULL, sizeof **memory, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED)
        return lope_out_of_memory(error);
    *memory = mapped;
    return LOPE_OK;
}

static lope_status make_ends(lope_relay *relay, lope_error *error) {
    for (int i = 0; i < MEMORY; i++)
        LOPE_TRY(lope_channel_pipe(&relay->ends[i], &relay->writers[i], true, error));
    int memory = memfd_create("lope", MFD_CLOEXEC);
    relay->ends[MEMORY] = (lope_channel){.handle = memory, .is_open = memory >= 0};
    if (memory < 0 || ftruncate(memory, sizeof(shared_memory)) != 0)
        return lope_fail(error, LOPE_MEMORY, "cannot share memory with the learners: %s",
                         strerror(errno));
    return map(memory, &relay->memory, error);
}

// Open MPI 4 keeps all of a user's jobs in one folder, which a job that ends removes, even from
// under one that is starting. So each gets its own, which mpirun makes and removes.
static lope_status name_session(const lope_relay *relay, lope_path *folder, lope_error *error) {
    static const char *const homes[] = {"OMPI_MCA_orte_tmpdir_base", "TMPDIR", "TEMP", "TMP"};
    const char *home = NULL;
    for (size_t i = 0; i < LOPE_COUNT(homes) && !(home && *home); i++)
        home = lope_variable_value(homes[i]);
    char host[64] = "", name[128];
    gethostname(host, sizeof host - 1);
    lope_format(name, sizeof name, "ompi.%s.%u.%d.%d", host, (unsigned)geteuid(), (int)getpid(),
                (int)relay->ends[MEMORY].handle);
    return lope_path_join(folder, home && *home ? home : "/tmp", name, error);
}

static lope_status run_mpirun(lope_relay *relay, const char *const *command, lope_error *error) {
    char count[16], host[32];
    lope_format(count, sizeof count, "%d", relay->size);
    lope_format(host, sizeof host, "localhost:%d", relay->size);
    const char *words[32] = {"mpirun", "-n", count};
    for (size_t i = 0; command[i] && i + 4 < LOPE_COUNT(words); i++)
        words[i + 3] = command[i];
    lope_path session;
    LOPE_TRY(name_session(relay, &session, error));
    // This machine alone, with no network, no ssh and no allocation's other nodes. lope places the
    // threads and explains a failure. The user's own settings come first.
    const lope_variable settings[] = {{"OMPI_MCA_orte_default_dash_host", host},
                                      {"OMPI_MCA_plm", "isolated"},
                                      {"OMPI_MCA_pml", "ob1"},
                                      {"OMPI_MCA_btl", "self,vader"},
                                      {"OMPI_MCA_oob_tcp_if_include", "lo"},
                                      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                                      {"OMPI_MCA_hwloc_base_binding_policy", "none"},
                                      {"OMPI_MCA_mpi_yield_when_idle", "1"},
                                      {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
                                      {"OMPI_MCA_orte_execute_quiet", "1"},
                                      {"OMPI_MCA_orte_top_session_dir", session.text},
                                      // Open MPI 5's mpirun has names of its own.
                                      {"PRTE_MCA_plm", "ssh"}, // which starts nothing here
                                      {"PRTE_MCA_prte_if_include", "lo"},
                                      {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
                                      {"PRTE_MCA_hwloc_default_binding_policy", "none"},
                                      {"PRTE_MCA_prte_execute_quiet", "1"}};
    lope_variable changes[ENDS + LOPE_COUNT(settings) + 2] = {{"SLURM_JOBID", NULL},
                                                              {"SLURM_JOB_ID", NULL}};
    size_t used = 2;
    lope_path paths[ENDS];
    for (int i = 0; i < ENDS; i++) {
        lope_channel_path(&relay->ends[i], &paths[i]);
        changes[used++] = (lope_variable){variables[i], paths[i].text};
    }
    for (size_t i = 0; i < LOPE_COUNT(settings); i++)
        if (!lope_variable_value(settings[i].name))
            changes[used++] = settings[i];
    lope_launch launch = {
        .arguments = words, .variables = changes, .variable_count = used, .ends_by_itself = true};
    if (lope_process_start(&launch, &relay->mpirun, error) != LOPE_INVALID)
        return relay->mpirun ? LOPE_OK : error->status;
    lope_prefix_error(error, "num_learners: %d needs MPI, and lope ", relay->size);
    return lope_extend_error(error, ". To go on, " LOPE_MPI_REMEDY ", or set num_learners to 1");
}

// Without its lifeline every rank dies, and mpirun then clears their files away and ends.
static lope_ending end_ranks(lope_relay *relay) {
    if (relay->mpirun && !lope_process_ends_within(relay->mpirun, patience_s)) {
        lope_channel_close(&relay->writers[LIFELINE]);
        lope_process_ends_within(relay->mpirun, patience_s);
    }
    lope_ending ending = lope_process_finish(relay->mpirun);
    relay->mpirun = NULL;
    lope_channel_close(&relay->writers[LIFELINE]);
    return ending;
}

static lope_status await_ranks(lope_relay *relay, lope_error *error) {
    lope_channel *replies = &relay->ends[REPLIES];
    while (!replies->is_ready && !lope_process_ends_within(relay->mpirun, 0))
        lope_channel_wait(&replies, 1, 0.05, error);
    lope_channel_close(&relay->writers[REPLIES]);
    char sign = 0;
    if (replies->is_ready && lope_channel_read(replies, &sign, 1) == 1)
        return LOPE_OK;
    lope_ending ending = end_ranks(relay);
    if (relay->memory->failure.status != LOPE_OK)
        return (*error = relay->memory->failure).status;
    return lope_fail(error, LOPE_INVALID,
                     "the learners did not start: mpirun %s. `mpirun -n %d true` may show why",
                     ending.text, relay->size);
}

lope_status lope_relay_open(const char *const *command, int size, lope_relay **opened, void **data,
                            lope_error *error) {
    lope_relay *relay = *opened = calloc(1, sizeof *relay);
    if (!relay)
        return lope_out_of_memory(error);
    relay->size = size;
    LOPE_TRY(make_ends(relay, error));
    *data = relay->memory->data;
    lope_path mpirun;
    if (geteuid() == 0 && lope_find_program("mpirun", &mpirun, error) == LOPE_OK &&
        lope_find_program("ompi_info", &mpirun, error) == LOPE_OK &&
        !(lope_variable_value("OMPI_ALLOW_RUN_AS_ROOT") &&
          lope_variable_value("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")))
        return lope_fail(error, LOPE_INVALID,
                         "num_learners: %d needs Open MPI, which does not run as root: use another "
                         "user, or set OMPI_ALLOW_RUN_AS_ROOT=1 and "
                         "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                         size);
    LOPE_TRY(run_mpirun(relay, command, error));
    return await_ranks(relay, error);
}

lope_status lope_relay_exchange(lope_relay *relay, lope_exchange *exchange, lope_error *error) {
    if (lope_channel_write(&relay->writers[REQUESTS], exchange, sizeof *exchange) &&
        lope_channel_read(&relay->ends[REPLIES], exchange, sizeof *exchange) == sizeof *exchange)
        return LOPE_OK;
    lope_ending ending = end_ranks(relay);
    if (ending.exit_status > 128 && ending.exit_status < 128 + NSIG)
        ending = lope_killed_by(ending.exit_status - 128); // as mpirun passes it on
    return lope_fail(error, LOPE_ENVIRONMENT, "a process of the %d learners %s", relay->size,
                     ending.text);
}

void lope_relay_close(lope_relay *relay) {
    if (!relay)
        return;
    if (relay->mpirun)
        lope_channel_write(&relay->writers[REQUESTS], &(lope_exchange){.kind = LOPE_LEAVE},
                           sizeof(lope_exchange));
    end_ranks(relay);
    for (int i = 0; i < ENDS; i++)
        lope_channel_close(&relay->ends[i]);
    for (int i = 0; i < MEMORY; i++)
        lope_channel_close(&relay->writers[i]);
    if (relay->memory)
        munmap(relay->memory, sizeof *relay->memory);
    free(relay);
}

bool lope_is_relayed(void) {
    return lope_variable_value(variables[LIFELINE]) != NULL;
}

// It stays open for as long as the process lives.
static lope_status open_end(int end, int flags, lope_channel *channel, lope_error *error) {
    const char *path = lope_variable_value(variables[end]);
    *channel = (lope_channel){.handle = path ? open(path, flags | O_CLOEXEC) : -1, .is_open = true};
    return channel->handle >= 0 ? LOPE_OK
                                : lope_fail(error, LOPE_INTERRUPTED, "the first learner has gone");
}

static lope_status relay_exchanges(shared_memory *memory, lope_error *error) {
    lope_channel requests, replies;
    LOPE_TRY(open_end(REQUESTS, O_RDONLY, &requests, error));
    LOPE_TRY(open_end(REPLIES, O_WRONLY, &replies, error));
    lope_mpi *mpi = NULL;
    LOPE_TRY(lope_mpi_join(&mpi, &(lope_place){0}, &memory->failure) ? LOPE_INTERRUPTED : LOPE_OK);
    lope_channel_write(&replies, "", 1);
    lope_exchange exchange = {0};
    while (exchange.kind != LOPE_LEAVE &&
           lope_channel_read(&requests, &exchange, sizeof exchange) == sizeof exchange) {
        lope_mpi_exchange(mpi, &exchange, memory->data);
        lope_channel_write(&replies, &exchange, sizeof exchange);
    }
    return LOPE_OK;
}

lope_status lope_relay_serve(lope_error *error) {
    lope_channel lifeline, memory;
    LOPE_TRY(open_end(LIFELINE, O_RDONLY | O_NONBLOCK, &lifeline, error));
    char nothing = 0;
    if (fcntl(lifeline.handle, F_SETOWN, getpid()) != 0 ||
        fcntl(lifeline.handle, F_SETSIG, SIGKILL) != 0 ||
        fcntl(lifeline.handle, F_SETFL, O_ASYNC | O_NONBLOCK) != 0 ||
        read(lifeline.handle, &nothing, 1) == 0)
        return lope_fail(error, LOPE_INTERRUPTED, "the first learner has gone");
    if (lope_find_launcher().rank > 0)
        return LOPE_OK;
    shared_memory *shared = NULL;
    LOPE_TRY(open_end(MEMORY, O_RDWR, &memory, error));
    LOPE_TRY(map(memory.handle, &shared, error));
    return relay_exchanges(shared, error);
}
