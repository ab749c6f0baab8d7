#include "cli/view.h"

#include "base/clock.h"
#include "base/terminal.h"
#include "cli/amounts.h"

#include <math.h>
#include <string.h>

enum {
    WIDEST = 78,
    CHART_ROWS = 6,
    NARROWEST_CHART = 10
};
static const double redraw_seconds = 0.1;

typedef struct figures {
    double fraction; // NAN if no budget bounds the run
    lope_amount left, iteration, steps, rate, score;
} figures;

typedef struct frame {
    lope_terminal terminal;
    lope_buffer text;
    int width; // one short of the terminal's, so that no line wraps
    int used;  // columns of this line
    int rows;
} frame;

static double steps_so_far(const lope_view *view) {
    return (double)lope_learner_progress(lope_trial_learner(view->trial)).steps;
}

json_t *lope_policy_returns_of(const json_t *row) {
    json_t *returns =
        json_object_get(json_object_get(row, "env_runners"), "module_episode_returns_mean");
    return json_object_size(returns) > 1 ? returns : NULL;
}

void lope_view_start(lope_view *view, lope_console *console, const lope_trial *trial) {
    double now = lope_seconds();
    *view = (lope_view){.console = console,
                        .trial = trial,
                        .started = now,
                        .first_fraction = NAN,
                        .shown_at = now,
                        .next_line = lope_next_plain_line(now, now)};
    view->steps_when_shown = steps_so_far(view);
}

static lope_amount time_left(const lope_view *view, double fraction, double now) {
    const lope_goal *goal = lope_trial_goal(view->trial);
    bool may_end_sooner = false;
    for (int i = 0; i < goal->count; i++)
        may_end_sooner = may_end_sooner || !goal->rules[i].is_budget;
    lope_amount left = {""};
    double gained = fraction - view->first_fraction;
    if (gained > 0)
        lope_format(left.text, sizeof left.text, "%s%s left", may_end_sooner ? "at most " : "",
                    lope_show_duration((now - view->started) * (1 - fraction) / gained).text);
    return left;
}

static figures take_figures(lope_view *view, double now) {
    const json_t *row = lope_trial_row(view->trial);
    double steps = steps_so_far(view);
    figures taken = {.fraction = lope_goal_fraction(lope_trial_goal(view->trial), row),
                     .iteration = lope_show_count(lope_result_number(row, "training_iteration")),
                     .steps = lope_show_count(steps),
                     .rate =
                         lope_show_rate((steps - view->steps_when_shown) / (now - view->shown_at)),
                     .score = lope_show_score(lope_result_number(row, LOPE_RETURN_METRIC))};
    taken.left = time_left(view, taken.fraction, now);
    view->shown_at = now;
    view->steps_when_shown = steps;
    return taken;
}

static void set_colour(frame *into, const char *code) {
    if (into->terminal.colour)
        lope_buffer_add_text(&into->text, code);
}

static void end_line(frame *into) {
    lope_buffer_add_text(&into->text, "\033[K\n");
    into->used = 0;
    into->rows++;
}

// Adds ASCII text to the line, or to a new one if it does not fit.
static LOPE_PRINTF(2, 3) void add_item(frame *into, const char *format, ...) {
    char item[WIDEST + 1];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(item, (size_t)into->width + 1, format, arguments);
    va_end(arguments);
    if (!*item)
        return;
    if (into->used > 0 && into->used + 3 + (int)strlen(item) > into->width)
        end_line(into);
    const char *gap = into->used > 0 ? "   " : "";
    lope_buffer_add_text(&into->text, gap);
    lope_buffer_add_text(&into->text, item);
    into->used += (int)(strlen(gap) + strlen(item));
}

static void add_bar(frame *into, double fraction) {
    bool unicode = into->terminal.unicode;
    int cells = into->width / 2, filled = (int)(fraction * cells);
    set_colour(into, "\033[32m");
    for (int cell = 0; cell < filled; cell++)
        lope_buffer_add_text(&into->text, unicode ? "━" : "#");
    set_colour(into, "\033[0;2m");
    for (int cell = filled; cell < cells; cell++)
        lope_buffer_add_text(&into->text, unicode ? "─" : "-");
    set_colour(into, "\033[0m");
    into->used = cells;
}

static void add_chart(frame *into, const lope_curve *curve) {
    if (curve->added == 0)
        return;
    double low = 0, high = 0;
    lope_curve_range(curve, &low, &high);
    lope_amount top = lope_show_score(high), bottom = lope_show_score(low);
    int margin = (int)fmax(6, fmax((double)strlen(top.text), (double)strlen(bottom.text)));
    int columns = into->width - margin - 2;
    int rows = (int)fmin(CHART_ROWS, into->terminal.rows - into->rows - 2);
    if (rows < 2 || columns < NARROWEST_CHART)
        return;
    for (int row = 0; row < rows; row++) {
        const char *label = row == 0 ? top.text : row == rows - 1 ? bottom.text : "";
        add_item(into, "%*s ", margin, label);
        lope_buffer_add_text(&into->text, !into->terminal.unicode ? "|" : *label ? "┤" : "│");
        set_colour(into, "\033[36m");
        lope_curve_draw_row(curve, row, rows, columns, into->terminal.unicode, &into->text);
        set_colour(into, "\033[0m");
        end_line(into);
    }
}

// As many as fit on one line.
static void add_policies(frame *into, const json_t *row) {
    json_t *returns = lope_policy_returns_of(row), *value = NULL;
    const char *name = NULL;
    json_object_foreach(returns, name, value) {
        lope_amount score = lope_show_score(lope_result_number(returns, name));
        if (into->used + 4 + (int)(strlen(name) + strlen(score.text)) <= into->width)
            add_item(into, "%s %s", name, score.text);
    }
    if (into->used > 0)
        end_line(into);
}

static void draw(lope_view *view, lope_terminal terminal, const figures *now) {
    frame next = {.terminal = terminal, .width = (int)fmin(terminal.columns - 1, WIDEST)};
    if (!isnan(now->fraction)) {
        add_bar(&next, now->fraction);
        add_item(&next, "%.0f%%", floor(100 * now->fraction));
        add_item(&next, "%s", now->left.text);
        end_line(&next);
    }
    add_item(&next, "return %s", now->score.text);
    add_item(&next, "iteration %s", now->iteration.text);
    add_item(&next, "%s steps", now->steps.text);
    add_item(&next, "%s steps/s", now->rate.text);
    end_line(&next);
    add_policies(&next, lope_trial_row(view->trial));
    add_chart(&next, &view->returns);
    if (!next.text.failed && next.rows + 2 <= terminal.rows)
        lope_console_draw(view->console, &next.text, next.rows);
    lope_buffer_release(&next.text);
}

void lope_view_update(lope_view *view) {
    if (view->console->quiet)
        return;
    const json_t *row = lope_trial_row(view->trial);
    lope_curve_add(&view->returns, lope_result_number(row, LOPE_RETURN_METRIC));
    double now = lope_seconds();
    if (now < view->next_look)
        return;
    if (view->next_look == 0) { // the pace is measured from the first row
        view->started = now;
        view->first_fraction = lope_goal_fraction(lope_trial_goal(view->trial), row);
    }
    view->next_look = now + redraw_seconds;

    lope_terminal terminal = lope_terminal_describe();
    if (terminal.live) {
        figures shown = take_figures(view, now);
        draw(view, terminal, &shown);
        return;
    }
    view->console->has_view = false; // sent to the background: the screen is the shell's again
    if (now < view->next_line)
        return;
    view->next_line = lope_next_plain_line(view->started, now);
    figures shown = take_figures(view, now);
    lope_console_tell(view->console, "iteration %s: return %s, %s steps, %s steps/s%s%s",
                      shown.iteration.text, shown.score.text, shown.steps.text, shown.rate.text,
                      *shown.left.text ? ", " : "", shown.left.text);
}
