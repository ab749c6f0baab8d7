#include "base/process.h"

#include "base/clock.h"
#include "base/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The lifeline is a pipe that nothing is written to, and only this process holds. Each end is set
// to signal the child's group when the other closes, and the signal is SIGKILL. Unlike
// PR_SET_PDEATHSIG, that reaches the child's children, and does not depend on one thread's life.
struct lope_process {
    pid_t id;
    lope_channel lifeline[2];
};

lope_status lope_own_program(lope_path *path, lope_error *error) {
    ssize_t length = readlink("/proc/self/exe", path->text, sizeof path->text - 1);
    if (length < 0)
        return lope_fail_on_path(error, "read", "/proc/self/exe");
    path->text[length] = 0;
    return LOPE_OK;
}

const char *lope_variable_value(const char *name) {
    return getenv(name); // NOLINT(concurrency-mt-unsafe): lope never sets any
}

void lope_sleep(double seconds) {
    struct timespec span = {(time_t)seconds, (long)(1e9 * (seconds - floor(seconds)))};
    nanosleep(&span, NULL);
}

static bool is_changed(const lope_launch *launch, const char *entry) {
    for (size_t i = 0; i < launch->variable_count; i++) {
        const char *name = launch->variables[i].name;
        if (lope_starts_with(entry, name) && entry[strlen(name)] == '=')
            return true;
    }
    return false;
}

// One block, for the caller to free: the pointers, then the text of the changed variables.
static char **make_environment(const lope_launch *launch) {
    size_t slots = launch->variable_count + 1, bytes = 0, count = 0;
    for (char **entry = environ; entry && *entry; entry++)
        slots++;
    const lope_variable *variables = launch->variables;
    for (size_t i = 0; i < launch->variable_count; i++)
        if (variables[i].value)
            bytes += strlen(variables[i].name) + strlen(variables[i].value) + 2;
    char **environment = calloc(1, slots * sizeof *environment + bytes);
    if (!environment)
        return NULL;
    for (char **entry = environ; entry && *entry; entry++)
        if (!is_changed(launch, *entry))
            environment[count++] = *entry;
    char *text = (char *)(environment + slots);
    for (size_t i = 0; i < launch->variable_count; i++)
        if (variables[i].value) {
            environment[count++] = text;
            text = stpcpy(stpcpy(stpcpy(text, variables[i].name), "="), variables[i].value) + 1;
        }
    return environment;
}

// execvp would hand a file that is no executable to a shell, so the search is done here.
lope_status lope_find_program(const char *name, lope_path *path, lope_error *error) {
    if (strchr(name, '/'))
        return lope_path_set(path, name, error);
    const char *folders = lope_variable_value("PATH");
    for (const char *rest = folders ? folders : "/usr/bin:/bin";; rest++) {
        int length = (int)strcspn(rest, ":");
        lope_path_kind kind = LOPE_PATH_MISSING;
        if (lope_format(path->text, sizeof path->text, "%.*s/%s", length ? length : 1,
                        length ? rest : ".", name) &&
            access(path->text, X_OK) == 0 &&
            lope_path_kind_of(path->text, &kind, error) == LOPE_OK && kind == LOPE_PATH_FILE)
            return LOPE_OK;
        rest += length;
        if (!*rest)
            return lope_fail(error, LOPE_INVALID, "cannot run %s: there is no such program in PATH",
                             name);
    }
}

lope_status lope_process_replace(const char *const *arguments, lope_error *error) {
    lope_path program;
    LOPE_TRY(lope_find_program(arguments[0], &program, error));
    execv(program.text, (char *const *)arguments);
    return lope_fail(error, LOPE_INVALID, "cannot run %s: %s", arguments[0], strerror(errno));
}

typedef struct preparation {
    lope_path program;
    char **environment;
    int null, errors;        // descriptors, or -1
    lope_channel failure[2]; // carries errno back if the exec fails
} preparation;

static bool tie(const lope_channel *end) {
    return fcntl(end->handle, F_SETOWN, -getpid()) == 0 &&
           fcntl(end->handle, F_SETSIG, SIGKILL) == 0 && fcntl(end->handle, F_SETFL, O_ASYNC) == 0;
}

// Between fork and exec, so it makes only calls that are safe in a signal handler. The child ties
// the lifeline itself: its copies close at the exec, so a parent that has just died is noticed.
static _Noreturn void become(const lope_launch *launch, const lope_process *process,
                             const preparation *prepared) {
    bool ready =
        setsid() >= 0 &&
        (launch->ends_by_itself || (tie(&process->lifeline[0]) && tie(&process->lifeline[1]))) &&
        dup2(launch->input ? launch->input->handle : prepared->null, STDIN_FILENO) >= 0 &&
        dup2(launch->output ? launch->output->handle : prepared->null, STDOUT_FILENO) >= 0;
    if (ready && (prepared->errors < 0 || dup2(prepared->errors, STDERR_FILENO) >= 0)) {
        // Ignoring a signal first discards one that the terminal sent before the setsid.
        for (int number = 1; number < NSIG; number++) {
            sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        }
        sigset_t blocked;
        sigemptyset(&blocked);
        static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
        for (size_t i = 0; launch->ends_by_itself && i < LOPE_COUNT(stops); i++)
            sigaddset(&blocked, stops[i]);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
        execve(prepared->program.text, (char *const *)launch->arguments, prepared->environment);
    }
    int reason = errno;
    _exit(write(prepared->failure[1].handle, &reason, sizeof reason) < 0 ? 126 : 127);
}

static lope_status prepare(const lope_launch *launch, preparation *prepared, lope_error *error) {
    LOPE_TRY(lope_find_program(launch->arguments[0], &prepared->program, error));
    prepared->environment = make_environment(launch);
    if (!prepared->environment)
        return lope_out_of_memory(error);
    prepared->null = open(LOPE_NULL_DEVICE, O_RDWR | O_CLOEXEC);
    if (prepared->null < 0)
        return lope_fail_on_path(error, "open", LOPE_NULL_DEVICE);
    if (launch->error_file) {
        prepared->errors =
            open(launch->error_file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
        if (prepared->errors < 0)
            return lope_fail_on_path(error, "write", launch->error_file);
    }
    return lope_channel_pipe(&prepared->failure[0], &prepared->failure[1], true, error);
}

static lope_status spawn(const lope_launch *launch, lope_process *process, preparation *prepared,
                         lope_error *error) {
    LOPE_TRY(prepare(launch, prepared, error));
    LOPE_TRY(lope_channel_pipe(&process->lifeline[0], &process->lifeline[1], true, error));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    process->id = fork();
    if (process->id == 0)
        become(launch, process, prepared);
    int reason = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (process->id < 0)
        return lope_fail(error, LOPE_MEMORY, "cannot start another process: %s", strerror(reason));
    lope_channel_close(&prepared->failure[1]);
    if (lope_channel_read(&prepared->failure[0], &reason, sizeof reason) == 0)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID, "cannot run %s: %s%s", launch->arguments[0],
                     strerror(reason),
                     reason == ENOEXEC ? "; a script needs a first line that starts with #!" : "");
}

lope_status lope_process_start(const lope_launch *launch, lope_process **process,
                               lope_error *error) {
    *process = calloc(1, sizeof **process);
    if (!*process)
        return lope_out_of_memory(error);
    preparation prepared = {.null = -1, .errors = -1};
    lope_status status = spawn(launch, *process, &prepared, error);
    free(prepared.environment);
    if (prepared.null >= 0)
        close(prepared.null);
    if (prepared.errors >= 0)
        close(prepared.errors);
    lope_channel_close(&prepared.failure[0]);
    lope_channel_close(&prepared.failure[1]);
    if (status != LOPE_OK) {
        lope_process_finish(*process);
        *process = NULL;
    }
    return status;
}

// It is left unreaped, so that no other process can be given its group's number.
bool lope_process_ends_within(lope_process *process, double seconds) {
    double start = lope_seconds();
    for (;;) {
        siginfo_t facts = {0};
        if (waitid(P_PID, (id_t)process->id, &facts, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            facts.si_pid != 0)
            return true;
        double waited = lope_seconds() - start;
        if (waited >= seconds)
            return false;
        lope_sleep(fmin(1e-4 + waited / 4, 0.02));
    }
}

void lope_process_ask_to_end(lope_process *process) {
    kill(-process->id, SIGTERM);
}

void lope_process_kill(lope_process *process) {
    kill(-process->id, SIGKILL);
}

static const char *signal_name(int number) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
        [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
        [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGPIPE] = "SIGPIPE", [SIGALRM] = "SIGALRM",
        [SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU", [SIGXFSZ] = "SIGXFSZ"};
    return (size_t)number < LOPE_COUNT(names) && names[number] ? names[number] : strsignal(number);
}

lope_ending lope_killed_by(int signal) {
    lope_ending ending = {0};
    lope_format(ending.text, sizeof ending.text, "was killed by signal %d (%s)%s", signal,
                signal_name(signal), signal == SIGKILL ? ", as happens when memory runs out" : "");
    return ending;
}

static lope_ending reap(pid_t id) {
    lope_ending ending = {.text = "ended"}; // all that is known if the host ignores SIGCHLD
    int status = 0;
    while (waitpid(id, &status, 0) < 0)
        if (errno != EINTR)
            return ending;
    if (!WIFEXITED(status))
        return lope_killed_by(WTERMSIG(status));
    ending.exit_status = WEXITSTATUS(status);
    ending.is_success = ending.exit_status == 0;
    lope_format(ending.text, sizeof ending.text, "exited with status %d", ending.exit_status);
    return ending;
}

lope_ending lope_process_finish(lope_process *process) {
    lope_ending ending = {0};
    if (!process)
        return ending;
    if (process->id > 0) {
        lope_process_kill(process);
        ending = reap(process->id);
    }
    lope_channel_close(&process->lifeline[0]);
    lope_channel_close(&process->lifeline[1]);
    free(process);
    return ending;
}
