// Thinning a trial's curves to its share of the page.
#include "export/report_parts.h"

#include "algo/learner.h"

#include <math.h>
#include <string.h>

enum {
    POINT_BYTES = 10, // about
    MOST_POINTS = 2000,
    SCORE_SHARE = 3, // the score may take one part in so many
    LEAST_SCORE_POINTS = 16,
    LEAST_POINTS = 4, // the ends and the extremes
    LEAST_DIGITS = 4,
    EXACT_DIGITS = 15
};

typedef struct pen {
    lope_buffer *text;
    const lope_series *series;
    int digits;
    int64_t iteration; // of the last point, or 0
} pen;

static void add_point(pen *self, size_t index) {
    lope_reading reading = self->series->readings[index];
    if (reading.iteration == self->iteration)
        return;
    bool is_exact = index + 1 == self->series->count || reading.value == floor(reading.value);
    char text[64];
    lope_format(text, sizeof text, "%s%lld,%.*g", self->iteration ? "," : "",
                (long long)(reading.iteration - self->iteration),
                is_exact ? EXACT_DIGITS : self->digits, reading.value);
    lope_buffer_add_text(self->text, text);
    self->iteration = reading.iteration;
}

typedef struct extremes {
    size_t low, high;
} extremes;

static extremes extremes_of(const lope_reading *readings, size_t start, size_t end) {
    extremes found = {start, start};
    for (size_t i = start; i < end; i++) {
        found.low = readings[i].value < readings[found.low].value ? i : found.low;
        found.high = readings[i].value > readings[found.high].value ? i : found.high;
    }
    return found;
}

// Enough to tell apart a thousandth of the series' range, or 0 if it is constant.
static int digits_for(const lope_series *series) {
    extremes found = extremes_of(series->readings, 0, series->count);
    double low = series->readings[found.low].value, high = series->readings[found.high].value;
    if (low == high)
        return 0;
    double digits = LEAST_DIGITS + round(log10(fmax(fabs(low), fabs(high)) / (high - low)));
    return (int)fmin(fmax(digits, LEAST_DIGITS), EXACT_DIGITS);
}

// Keeps the ends, and the lowest and highest of each stretch between them, so no spike is lost.
static void add_curve(lope_buffer *text, const lope_series *series, size_t points) {
    pen self = {text, series, digits_for(series), 0};
    size_t count = series->count, stretches = (points - 2) / 2;
    if (self.digits == 0) {
        self.digits = EXACT_DIGITS;
        stretches = 0;
    } else if (count <= points) {
        stretches = count;
    }
    add_point(&self, 0);
    for (size_t i = 0; i < stretches; i++) {
        extremes found =
            extremes_of(series->readings, i * count / stretches, (i + 1) * count / stretches);
        add_point(&self, found.low < found.high ? found.low : found.high);
        add_point(&self, found.low < found.high ? found.high : found.low);
    }
    add_point(&self, count - 1);
}

static bool is_score(const lope_report *report, const lope_series *series) {
    return *report->score.path && strcmp(series->name, report->score.path) == 0;
}

// The page has the iterations anyway, and the sums of lope's own timers.
static bool is_drawn(const lope_report *report, const lope_series *series) {
    bool is_timer = !report->overview->experiment.tuning.user_code &&
                    lope_starts_with(series->name, LOPE_TIMERS "/");
    return series->count > 0 && (is_score(report, series) ||
                                 (!is_timer && strcmp(series->name, "training_iteration") != 0));
}

static size_t clamp(size_t points, size_t least) {
    return points < least ? least : points > MOST_POINTS ? MOST_POINTS : points;
}

void lope_report_add_curves(lope_report *report, size_t bytes) {
    const lope_history *history = &report->history;
    size_t points = bytes / POINT_BYTES, others = 0;
    size_t score_points = clamp(points / SCORE_SHARE, LEAST_SCORE_POINTS);
    for (size_t i = 0; i < history->count; i++) {
        const lope_series *series = &history->series[i];
        if (!is_drawn(report, series))
            continue;
        size_t taken = 3; // the key, and a constant's two ends
        if (is_score(report, series))
            taken = series->count < score_points ? series->count : score_points;
        else
            others += digits_for(series) > 0;
        points -= taken < points ? taken : points;
    }
    size_t other_points = clamp(others > 0 ? points / others + 2 : 0, LEAST_POINTS);

    const char *separator = "";
    lope_buffer_add_byte(&report->data, '{');
    for (size_t i = 0; i < history->count; i++) {
        const lope_series *series = &history->series[i];
        if (!is_drawn(report, series))
            continue;
        char key[32];
        lope_format(key, sizeof key, "%s\"%zu\":[", separator, i);
        lope_buffer_add_text(&report->data, key);
        add_curve(&report->data, series, is_score(report, series) ? score_points : other_points);
        lope_buffer_add_byte(&report->data, ']');
        separator = ",";
    }
    lope_buffer_add_byte(&report->data, '}');
}
