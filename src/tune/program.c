#include "tune/program.h"

#include "base/clock.h"
#include "base/process.h"
#include "config/show.h"
#include "store/buffer.h"
#include "tune/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "lope:"

enum {
    BLOCK = 16384,
    MAX_REPORT_BYTES = 1 << 20,
    MAX_CONFIG_BYTES = 127 << 10 // Linux allows a variable 128 KiB, with its name
};

// For each of: ending when it is told to, and ending on SIGTERM.
static const double grace_s = 2;

// How soon an interrupt is noticed, or an exit that left a child holding stdout open.
static const double check_interval_s = 0.02;

struct lope_program {
    const char *folder;
    lope_process *process; // NULL once it has exited
    lope_ending ending;
    lope_channel output, requests, requests_reader;
    bool takes_requests;
    lope_file *log;
    lope_output_mark mark;
    lope_buffer held; // read, and from `taken` on not yet dealt with
    size_t taken;
    bool is_mid_line; // the start of this line has gone to the log
};

typedef struct places {
    lope_path folder, id, restore, staging, requests, errors;
} places;

// Absolute, since a program may change its working directory.
static lope_status find_places(const lope_program *self, const char *restore, const char *staging,
                               places *paths, lope_error *error) {
    lope_channel_path(&self->requests_reader, &paths->requests);
    LOPE_TRY(lope_path_absolute(&paths->folder, self->folder, error));
    LOPE_TRY(lope_path_last_part(&paths->id, self->folder, error));
    LOPE_TRY(lope_path_absolute(&paths->staging, staging, error));
    if (restore)
        LOPE_TRY(lope_path_absolute(&paths->restore, restore, error));
    return lope_path_join(&paths->errors, self->folder, LOPE_STDERR_FILE, error);
}

static lope_status launch(lope_program *self, const lope_job *job, const places *paths,
                          const lope_channel *output, lope_error *error) {
    const lope_training *training = &job->experiment->training;
    const json_t *command = job->experiment->tuning.command;
    char seed[24], threads[16];
    lope_format(seed, sizeof seed, "%" PRIu64, training->seed);
    lope_format(threads, sizeof threads, "%d", job->threads > 1 ? job->threads : 1);
    char *config = lope_json_text(training->options, 0);
    if (config && strlen(config) > MAX_CONFIG_BYTES) {
        free(config);
        return lope_fail(error, LOPE_INVALID,
                         "config is too large for LOPE_CONFIG, which holds at most %s; keep large "
                         "data in a file, and give its path",
                         lope_format_size(MAX_CONFIG_BYTES).text);
    }
    const char **arguments = calloc(json_array_size(command) + 1, sizeof *arguments);
    for (size_t i = 0; arguments && i < json_array_size(command); i++)
        arguments[i] = json_string_value(json_array_get(command, i));
    const lope_variable variables[] = {
        {"LOPE_CONFIG", config},
        {"LOPE_TRIAL_DIR", paths->folder.text},
        {"LOPE_TRIAL_ID", paths->id.text},
        {"LOPE_SEED", seed},
        {"LOPE_REQUESTS", paths->requests.text},
        {"LOPE_SAVE_DIR", paths->staging.text},
        {"LOPE_RESTORE_DIR", *paths->restore.text ? paths->restore.text : NULL},
        {"OMP_NUM_THREADS", threads},
        {"PYTHONUNBUFFERED", "1"},
        {"CUDA_VISIBLE_DEVICES", job->cards}}; // last, to be left out if there is none
    lope_launch how = {.arguments = arguments,
                       .variables = variables,
                       .variable_count = LOPE_COUNT(variables) - !job->cards,
                       .output = output,
                       .error_file = paths->errors.text};
    lope_status status = config && arguments ? lope_process_start(&how, &self->process, error)
                                             : lope_out_of_memory(error);
    free(config);
    free(arguments);
    return status == LOPE_INVALID ? lope_experiment_blame(job->experiment, "command", error)
                                  : status;
}

static lope_status set_up(lope_program *self, const lope_job *job, const char *restore,
                          const char *staging, lope_error *error) {
    lope_path log;
    places paths = {0};
    lope_channel output = {0};
    self->folder = job->folder;
    self->mark = lope_mark_output(job->folder);
    LOPE_TRY(lope_path_join(&log, job->folder, LOPE_OUTPUT_FILE, error));
    LOPE_TRY(lope_file_open(log.text, LOPE_FILE_APPEND, &self->log, error));
    LOPE_TRY(lope_channel_pipe(&self->requests_reader, &self->requests, false, error));
    LOPE_TRY(find_places(self, restore, staging, &paths, error));
    LOPE_TRY(lope_channel_pipe(&self->output, &output, true, error));
    lope_status status = launch(self, job, &paths, &output, error);
    lope_channel_close(&output);
    return status;
}

lope_status lope_program_start(const lope_job *job, const char *restore, const char *staging,
                               lope_program **program, lope_error *error) {
    *program = calloc(1, sizeof **program);
    if (!*program)
        return lope_out_of_memory(error);
    lope_status status = set_up(*program, job, restore, staging, error);
    if (status != LOPE_OK) {
        lope_program_end(*program);
        *program = NULL;
    }
    return status;
}

// Reads what comes within a short time. After the exit, it closes the output once that is empty.
static lope_status read_more(lope_program *self, lope_error *error) {
    lope_channel *output = &self->output;
    if (self->process &&
        lope_process_ends_within(self->process, output->is_open ? 0 : check_interval_s)) {
        self->ending = lope_process_finish(self->process);
        self->process = NULL;
    }
    if (!output->is_open)
        return LOPE_OK;
    lope_status status = lope_channel_wait(&output, 1, self->process ? check_interval_s : 0, error);
    if (status != LOPE_OK)
        return status == LOPE_INTERRUPTED ? LOPE_OK : status;
    if (!output->is_ready && self->process)
        return LOPE_OK;
    lope_buffer *held = &self->held;
    held->size -= self->taken;
    if (self->taken > 0)
        memmove(held->data, held->data + self->taken, held->size);
    self->taken = 0;
    char *room = lope_buffer_grow(held, BLOCK);
    if (!room)
        return lope_out_of_memory(error);
    size_t got = output->is_ready ? lope_channel_read(output, room, BLOCK) : 0;
    held->size -= BLOCK - got;
    if (got == 0)
        lope_channel_close(output);
    return LOPE_OK;
}

// Logs all that is held up to the first line that is, or may turn out to be, meant for lope.
static lope_status log_other_lines(lope_program *self, lope_error *error) {
    size_t start = self->taken;
    while (self->taken < self->held.size) {
        const char *line = self->held.data + self->taken;
        size_t size = self->held.size - self->taken;
        if (!self->is_mid_line &&
            memcmp(line, PREFIX, size < strlen(PREFIX) ? size : strlen(PREFIX)) == 0)
            break;
        const char *end = memchr(line, '\n', size);
        self->is_mid_line = !end;
        self->taken += end ? (size_t)(end - line) + 1 : size;
    }
    if (self->taken == start)
        return LOPE_OK;
    return lope_file_append(self->log, self->held.data + start, self->taken - start, error);
}

// Gives the next whole line for lope, without its prefix and ending in a NUL, or NULL.
static lope_status take_line(lope_program *self, char **text, size_t *size, lope_error *error) {
    *text = NULL;
    LOPE_TRY(log_other_lines(self, error));
    size_t held = self->held.size - self->taken;
    if (held == 0)
        return LOPE_OK;
    char *line = self->held.data + self->taken, *end = memchr(line, '\n', held);
    if ((end ? (size_t)(end - line) : held) > MAX_REPORT_BYTES)
        return lope_fail(error, LOPE_INVALID, "the program printed a report of more than %s",
                         lope_format_size(MAX_REPORT_BYTES).text);
    if (end) {
        *end = '\0';
        *text = line + strlen(PREFIX);
        *size = (size_t)(end - *text);
        self->taken += (size_t)(end - line) + 1;
    }
    return LOPE_OK;
}

static bool is_spent(const lope_program *self) {
    return !self->process && !self->output.is_open;
}

lope_status lope_program_next(lope_program *program, const lope_listener *listener,
                              lope_line_kind *kind, json_t **report, lope_error *error) {
    for (;;) {
        char *text = NULL;
        size_t size = 0;
        if (lope_is_interrupted(listener))
            return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
        LOPE_TRY(take_line(program, &text, &size, error));
        if (text) {
            LOPE_TRY(lope_parse_line(text, size, kind, report, error));
            program->takes_requests |= *kind == LOPE_LINE_CAN_SAVE;
            return LOPE_OK;
        }
        if (!is_spent(program)) {
            LOPE_TRY(read_more(program, error));
        } else if (!program->ending.is_success) {
            lope_set_error(error, LOPE_ENVIRONMENT, "the program %s", program->ending.text);
            return lope_quote_output(program->folder, program->mark, error);
        } else if (program->taken < program->held.size) { // a last line with no line break
            lope_buffer_add_byte(&program->held, '\n');
            if (program->held.failed)
                return lope_out_of_memory(error);
        } else {
            *kind = LOPE_LINE_EXIT;
            return LOPE_OK;
        }
    }
}

lope_status lope_program_request(lope_program *program, const char *line, lope_error *error) {
    if (lope_channel_write(&program->requests, line, strlen(line)))
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "the program printed lope: can_save, but does not read LOPE_REQUESTS after "
                     "each report");
}

// Its output is still logged, or it might block on a full pipe.
static void give_time_to_end(lope_program *self) {
    double deadline = lope_seconds() + grace_s;
    lope_error unused;
    while (!is_spent(self) && lope_seconds() < deadline && read_more(self, &unused) == LOPE_OK) {
        char *text = NULL;
        size_t size = 0;
        while (take_line(self, &text, &size, &unused) == LOPE_OK && text)
            continue;
    }
}

void lope_program_end(lope_program *program) {
    if (!program)
        return;
    lope_error unused;
    if (program->process && program->takes_requests) {
        lope_program_request(program, "stop\n", &unused);
        lope_channel_close(&program->requests);
        give_time_to_end(program);
    }
    if (program->process) {
        lope_process_ask_to_end(program->process);
        give_time_to_end(program);
    }
    lope_process_finish(program->process);
    lope_channel_close(&program->output);
    lope_channel_close(&program->requests);
    lope_channel_close(&program->requests_reader);
    lope_file_close(program->log);
    lope_buffer_release(&program->held);
    free(program);
}
