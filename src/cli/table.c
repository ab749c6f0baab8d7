#include "cli/table.h"

#include "cli/parameters.h"
#include "config/json.h"
#include "tune/folder.h"
#include "tune/overview.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    WIDEST_PARAMETER = 20, // where the width is limited
    NARROWEST_SCORE = 9,
    FAVOURED_PARAMETERS = 4 // they get room before the steps and the time do
};

// The parameters are numbered from FIRST_PARAMETER, and shown after the status.
enum {
    ID,
    STATUS,
    ITERATIONS,
    STEPS,
    TIME,
    SCORE,
    FIRST_PARAMETER
};

typedef struct layout {
    const lope_table *table;
    int *rows; // trials' numbers
    int row_count;
    int *widths; // 0: left out
    int column_count;
    int best; // the trial to mark, or -1
} layout;

lope_amount lope_show_states(const lope_experiment *experiment, const lope_trial_list *trials) {
    int64_t counts[LOPE_TRIAL_STATES];
    lope_count_trials(experiment, trials, counts);
    lope_amount shown = {""};
    for (int i = 1; i <= LOPE_TRIAL_STATES; i++) {
        lope_trial_state state = (lope_trial_state)(i % LOPE_TRIAL_STATES); // the pending last
        size_t used = strlen(shown.text);
        if (counts[state] > 0)
            lope_format(shown.text + used, sizeof shown.text - used, "%s%s %s", used ? ", " : "",
                        lope_show_count((double)counts[state]).text, lope_trial_state_name(state));
    }
    return shown;
}

lope_amount lope_show_metric(double value) {
    lope_amount shown = {"-"};
    if (!isnan(value))
        lope_format(shown.text, sizeof shown.text, "%.5g", value);
    return shown;
}

static lope_amount show_ascii(const char *text) {
    lope_amount shown = {""};
    for (size_t used = 0; *text && used + sizeof "\\x00" < sizeof shown.text; text++) {
        if (*text >= ' ' && *text <= '~')
            shown.text[used++] = *text;
        else if (lope_format(shown.text + used, sizeof "\\x00", "\\x%02x", (unsigned char)*text))
            used += strlen("\\x00");
    }
    return shown;
}

static lope_amount show_value(const json_t *value) {
    if (json_is_string(value))
        return show_ascii(json_string_value(value));
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(4));
    lope_amount shown = show_ascii(text ? text : "-");
    free(text);
    return shown;
}

static const json_t *parameter_in(const layout *plan, int column) {
    return json_array_get(plan->table->parameters, (size_t)(column - FIRST_PARAMETER));
}

static lope_amount show_heading(const layout *plan, int column) {
    static const char *const headings[] = {"trial", "status", "iter", "steps", "time"};
    const char *metric = plan->table->experiment->metric;
    if (column >= FIRST_PARAMETER)
        return show_value(json_object_get(parameter_in(plan, column), "name"));
    if (column != SCORE)
        return show_ascii(headings[column]);
    if (!metric)
        return show_ascii("score");
    return show_ascii(strchr(metric, '/') ? strrchr(metric, '/') + 1 : metric);
}

// Trial -1 is the heading.
static lope_amount show_cell(const layout *plan, int trial, const json_t *values, int column) {
    if (trial < 0)
        return show_heading(plan, column);
    const lope_trial_record *record = &plan->table->trials->records[trial];
    lope_amount id;
    switch (column) {
    case ID:
        lope_format(id.text, sizeof id.text, "%s%c", lope_name_trial(trial).text,
                    trial == plan->best ? '*' : ' ');
        return id;
    case STATUS:
        return show_ascii(lope_trial_state_name(record->state));
    case ITERATIONS:
        return lope_show_count((double)record->iterations);
    case STEPS:
        return lope_show_rate(record->steps > 0 ? (double)record->steps : NAN);
    case TIME:
        return lope_show_duration(record->iterations > 0 ? record->seconds : NAN);
    case SCORE:
        return lope_show_metric(record->score);
    default:
        return show_value(lope_parameter_value(parameter_in(plan, column), values));
    }
}

static json_t *read_values(const layout *plan, int trial) {
    const char *text = trial < 0 ? NULL : plan->table->trials->records[trial].parameters;
    json_t *values = NULL;
    lope_json_try(text, JSON_ALLOW_NUL, &values, &(lope_error){0});
    return values;
}

// Adds the best of the trials that are running, or of the others, until there are `most` rows.
static void add_best(layout *plan, bool running, int most) {
    const lope_trial_list *trials = plan->table->trials;
    int first = plan->row_count;
    for (size_t trial = 0; trial < trials->count; trial++) {
        const lope_trial_record *record = &trials->records[trial];
        if ((record->state == LOPE_TRIAL_RUNNING) != running)
            continue;
        int place = plan->row_count;
        while (place > first && lope_trial_outranks(record, &trials->records[plan->rows[place - 1]],
                                                    plan->table->experiment->mode))
            place--;
        if (place == most)
            continue;
        plan->row_count += plan->row_count < most;
        for (int row = plan->row_count - 1; row > place; row--)
            plan->rows[row] = plan->rows[row - 1];
        plan->rows[place] = (int)trial;
    }
}

static void choose_rows(layout *plan, int most) {
    const lope_trial_list *trials = plan->table->trials;
    if (trials->count <= (size_t)most) {
        for (; (size_t)plan->row_count < trials->count; plan->row_count++)
            plan->rows[plan->row_count] = plan->row_count;
        return;
    }
    int others = 0;
    for (size_t trial = 0; trial < trials->count && others < most / 3; trial++)
        others += trials->records[trial].state != LOPE_TRIAL_RUNNING;
    add_best(plan, true, most - others);
    add_best(plan, false, most);
}

static void measure(layout *plan) {
    for (int row = -1; row < plan->row_count; row++) {
        int trial = row < 0 ? -1 : plan->rows[row];
        json_t *values = read_values(plan, trial);
        for (int column = 0; column < plan->column_count; column++) {
            int width = (int)strlen(show_cell(plan, trial, values, column).text);
            if (width > plan->widths[column])
                plan->widths[column] = width;
        }
        json_decref(values);
    }
    if (plan->table->experiment->tuning.user_code)
        plan->widths[STEPS] = 0;
    if (!plan->table->experiment->metric)
        plan->widths[SCORE] = 0;
}

// Gives the column at most `widest` of the room that is left, or leaves it out.
static void claim(layout *plan, int column, int widest, int *room) {
    int *width = &plan->widths[column];
    if (*width > widest)
        *width = widest;
    if (*width + GAP > *room)
        *width = 0;
    if (*width > 0)
        *room -= *width + GAP;
}

// Gives the number of parameters left out.
static int fit(layout *plan) {
    if (plan->table->width == 0)
        return 0;
    int room = plan->table->width + GAP, whole_score = plan->widths[SCORE], left_out = 0;
    claim(plan, ID, INT_MAX, &room);
    int score = NARROWEST_SCORE; // its heading may be cut, but no number
    for (int row = 0; row < plan->row_count; row++)
        score =
            (int)fmax(score, (double)strlen(show_cell(plan, plan->rows[row], NULL, SCORE).text));
    claim(plan, SCORE, score, &room);
    claim(plan, STATUS, INT_MAX, &room);
    claim(plan, ITERATIONS, INT_MAX, &room);
    int column = FIRST_PARAMETER;
    for (; column < plan->column_count && column < FIRST_PARAMETER + FAVOURED_PARAMETERS; column++)
        claim(plan, column, WIDEST_PARAMETER, &room);
    claim(plan, STEPS, INT_MAX, &room);
    claim(plan, TIME, INT_MAX, &room);
    for (; column < plan->column_count; column++)
        claim(plan, column, WIDEST_PARAMETER, &room);
    if (plan->widths[SCORE] > 0)
        plan->widths[SCORE] = (int)fmin(whole_score, plan->widths[SCORE] + room);
    for (column = FIRST_PARAMETER; column < plan->column_count; column++)
        left_out += plan->widths[column] == 0;
    return left_out;
}

static const char *colour_of(const layout *plan, int trial) {
    if (trial < 0)
        return "\033[1m";
    lope_trial_state state = plan->table->trials->records[trial].state;
    if (trial == plan->best)
        return "\033[32m";
    if (state == LOPE_TRIAL_FAILED)
        return "\033[31m";
    return state == LOPE_TRIAL_RUNNING ? "\033[36m" : "";
}

static void add_cell(const layout *plan, int trial, const json_t *values, int column,
                     lope_buffer *text) {
    int width = plan->widths[column];
    if (width == 0)
        return;
    lope_amount cell = show_cell(plan, trial, values, column);
    if ((int)strlen(cell.text) > width)
        memcpy(cell.text + width - 2, "..", sizeof "..");
    char padded[GAP + sizeof cell.text];
    lope_format(padded, sizeof padded, "%*s%*s", column == ID ? 0 : GAP, "",
                column <= STATUS ? -width : width, cell.text);
    lope_buffer_add_text(text, padded);
}

static void add_line(const layout *plan, int trial, lope_buffer *text) {
    json_t *values = read_values(plan, trial);
    lope_buffer_add_text(text, plan->table->colour ? colour_of(plan, trial) : "");
    for (int column = ID; column <= STATUS; column++)
        add_cell(plan, trial, values, column, text);
    for (int column = FIRST_PARAMETER; column < plan->column_count; column++)
        add_cell(plan, trial, values, column, text);
    for (int column = ITERATIONS; column <= SCORE; column++)
        add_cell(plan, trial, values, column, text);
    lope_buffer_add_text(text, plan->table->colour ? "\033[0m" : "");
    lope_buffer_add_text(text, plan->table->line_end);
    json_decref(values);
}

static void add_omissions(const lope_table *table, double trials, double parameters,
                          lope_buffer *text) {
    char line[128];
    size_t size = table->width > 0 && table->width < 127 ? (size_t)table->width + 1 : sizeof line;
    lope_format(line, size, "not shown: %s%s%s",
                trials > 0 ? lope_show_plural(trials, "trial").text : "",
                trials > 0 && parameters > 0 ? ", " : "",
                parameters > 0 ? lope_show_plural(parameters, "parameter").text : "");
    lope_buffer_add_text(text, line);
    lope_buffer_add_text(text, table->line_end);
}

int lope_table_draw(const lope_table *table, lope_buffer *text) {
    const lope_trial_list *trials = table->trials;
    int most = table->height > 0 ? table->height - 2 : (int)trials->count;
    layout plan = {.table = table,
                   .column_count = FIRST_PARAMETER + (int)json_array_size(table->parameters),
                   .best = lope_best_trial(trials, table->experiment->mode)};
    if (plan.best < 0)
        return 0;
    if (isnan(trials->records[plan.best].score) ||
        trials->records[plan.best].state == LOPE_TRIAL_FAILED)
        plan.best = -1;
    plan.rows = calloc((size_t)most + (size_t)plan.column_count, sizeof *plan.rows);
    if (!plan.rows) {
        text->failed = true;
        return 0;
    }
    plan.widths = plan.rows + most;
    choose_rows(&plan, most);
    measure(&plan);
    int hidden_parameters = fit(&plan), hidden_trials = (int)trials->count - plan.row_count;
    add_line(&plan, -1, text);
    for (int row = 0; row < plan.row_count; row++)
        add_line(&plan, plan.rows[row], text);
    free(plan.rows);
    if (hidden_trials == 0 && hidden_parameters == 0)
        return plan.row_count + 1;
    add_omissions(table, hidden_trials, hidden_parameters, text);
    return plan.row_count + 2;
}
