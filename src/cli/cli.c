#include "cli/cli.h"

#include "base/signals.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/standing.h"
#include "cli/worker.h"
#include "config/scalar.h"
#include "config/show.h"

#include <errno.h>
#include <string.h>

static const lope_command *const commands[] = {
    &lope_train_command,    &lope_resume_command,  &lope_status_command,
    &lope_evaluate_command, &lope_inspect_command, &lope_export_command,
    &lope_report_command,   &lope_doctor_command,  &lope_list_command};

int lope_report_error(lope_console *console, const lope_error *error) {
    console->failure = *error;
    if (strcmp(error->message, LOPE_HAS_FOLLOWED) == 0)
        return 0;
    if (!console->in_script && !lope_leaves_error_to_leader())
        lope_console_insist(console, "error: %s", error->message);
    if (!console->output)
        console->output = json_pack("{s:o}", "error", json_string_nocheck(error->message));
    if (error->status == LOPE_INTERRUPTED)
        return LOPE_EXIT_SIGNAL + lope_stop_signal();
    bool failed = error->status == LOPE_DIVERGED || error->status == LOPE_ENVIRONMENT;
    return failed ? LOPE_EXIT_FAILED : LOPE_EXIT_REFUSED;
}

int lope_report_output(lope_console *console, json_t *output) {
    console->output = output;
    if (output)
        return 0;
    lope_error error;
    (void)lope_out_of_memory(&error);
    return lope_report_error(console, &error);
}

static void print_overview(FILE *stream) {
    fputs("lope trains and tunes reinforcement-learning agents.\n\nusage: lope COMMAND "
          "[ARGUMENTS]\n\n",
          stream);
    for (size_t i = 0; i < LOPE_COUNT(commands); i++)
        lope_print(stream, "  %-10s%s", commands[i]->syntax.name, commands[i]->summary);
    fputs("\nlope COMMAND --help describes a command, and lope --version gives the version.\n"
          "To begin: lope train --run PPO --env CartPole-v1\n",
          stream);
}

static void print_help(const lope_command *command) {
    printf("usage: lope %s%s%s [FLAGS]\n\n", command->syntax.name,
           *command->syntax.operands ? " " : "", command->syntax.operands);
    lope_print_paragraph(stdout, 0, command->description);
    putchar('\n');
    lope_print_flags(&command->syntax);
    printf("\nFor example: %s\n", command->example);
}

static lope_status find_command(const char *word, const lope_command **command, lope_error *error) {
    const char *names[LOPE_COUNT(commands) + 2] = {"--help", "--version"};
    for (size_t i = 0; i < LOPE_COUNT(commands); i++) {
        *command = commands[i];
        names[i + 2] = commands[i]->syntax.name;
        if (strcmp(word, names[i + 2]) == 0)
            return LOPE_OK;
    }
    const char *nearest = lope_nearest_word(word, names, LOPE_COUNT(names));
    lope_set_error(error, LOPE_INVALID, "unknown command '%s'; ", lope_show_text(word).text);
    if (lope_is_one_of(word, "tune sweep"))
        lope_extend_error(error, "lope train tunes when its config holds a search space, as in "
                                 "--set 'config.lr={grid_search: [1e-4, 1e-3]}'");
    else if (nearest)
        lope_extend_error(error, "did you mean %s?", nearest);
    else
        for (size_t i = 2; i < LOPE_COUNT(names); i++)
            lope_extend_error(error, "%s%s", i == 2 ? "the first word must be one of " : ", ",
                              names[i]);
    return LOPE_INVALID;
}

static int run_command(const lope_command *command, int count, char **words,
                       lope_console *console) {
    lope_arguments arguments = {0};
    lope_error error;
    int exit_status = 0;
    if (lope_arguments_parse(&command->syntax, command->example, count, words, &arguments,
                             &error) != LOPE_OK) {
        exit_status = lope_report_error(console, &error);
    } else if (arguments.values[LOPE_FLAG_HELP]) {
        print_help(command);
    } else {
        console->quiet = arguments.values[LOPE_FLAG_QUIET] != NULL;
        console->diversion = console->json ? lope_divert_stdout() : -1;
        exit_status = command->run(&arguments, console);
        lope_restore_stdout(console->diversion);
    }
    lope_arguments_release(&arguments);
    return exit_status;
}

static int dispatch(int count, char **words, lope_console *console) {
    if (count <= 0) {
        print_overview(stderr);
        return LOPE_EXIT_REFUSED;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("lope " LOPE_VERSION_TEXT);
        return 0;
    }
    if (strcmp(words[0], "worker") == 0)
        return lope_serve_as_worker(console);
    bool help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                strcmp(words[0], "-h") == 0;
    if (help && count == 1) {
        print_overview(stdout);
        return 0;
    }
    const lope_command *command = NULL;
    lope_error error;
    if (find_command(words[help], &command, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    if (!help)
        return run_command(command, count - 1, words + 1, console);
    print_help(command);
    return 0;
}

static lope_status finish_output(const lope_console *console, lope_error *error) {
    const char *failure = json_string_value(json_object_get(console->output, "error"));
    if (console->json && console->overview)
        LOPE_TRY(lope_print_standing_json(console->overview, failure, error));
    else if (console->json && console->output)
        LOPE_TRY(lope_print_json(console->output, error));
    // A reader that has gone, such as head, had all that it wanted.
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return lope_fail(error, LOPE_STORAGE, "cannot write to stdout: %s", strerror(errno));
    return LOPE_OK;
}

int lope_cli_main(int argc, char **argv, const lope_host *host) {
    lope_reserve_standard_streams();
    lope_ignore_write_signals();
    lope_worker_words worker;
    lope_host bare = {0};
    if (!host && lope_find_worker(NULL, &worker, &(lope_error){0}) == LOPE_OK)
        bare.worker = worker.words;
    lope_console console = {.host = host ? host : &bare, .words = argv + 1};
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) // known even if parsing fails
        console.json = console.json || strcmp(argv[i], "--json") == 0;
    int exit_status = dispatch(argc - 1, argv + 1, &console);
    lope_error error;
    if (finish_output(&console, &error) != LOPE_OK && exit_status == 0)
        exit_status = lope_report_error(&console, &error);
    lope_console_release(&console);
    return exit_status;
}
