#include "cli/amounts.h"

#include "tune/goal.h"

#include <math.h>
#include <string.h>

static LOPE_PRINTF(1, 2) lope_amount show(const char *format, ...) {
    lope_amount amount;
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(amount.text, sizeof amount.text, format, arguments);
    va_end(arguments);
    return amount;
}

lope_amount lope_show_count(double count) {
    if (isnan(count))
        return show("-");
    if (count < 0 || count >= 1e18)
        return show("%g", count);
    lope_amount digits = show("%.0f", count), amount = {""};
    size_t length = strlen(digits.text), used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            amount.text[used++] = ',';
        amount.text[used++] = digits.text[i];
    }
    return amount;
}

lope_amount lope_show_score(double score) {
    if (isnan(score))
        return show("-");
    return fabs(score) >= 10 && fabs(score) < 1e6 ? show("%.1f", score) : show("%.3g", score);
}

lope_amount lope_show_rate(double rate) {
    if (!isfinite(rate))
        return show("-");
    if (rate >= 999500)
        return show("%.1fM", rate / 1e6);
    if (rate >= 10000)
        return show("%.0fk", rate / 1e3);
    return rate >= 10 ? lope_show_count(rate) : show("%.2g", rate);
}

lope_amount lope_show_duration(double seconds) {
    if (!isfinite(seconds))
        return show("-");
    if (seconds < 59.95)
        return show("%.*f s", seconds < 0.995 ? 2 : 1, seconds);
    double whole = round(seconds), minutes = floor(whole / 60), hours = floor(minutes / 60);
    if (hours == 0)
        return show("%.0f min %02.0f s", minutes, fmod(whole, 60));
    if (hours < 48)
        return show("%.0f h %02.0f min", hours, fmod(minutes, 60));
    return lope_show_plural(round(hours / 24), "day");
}

lope_amount lope_show_plural(double count, const char *noun) {
    return show("%s %s%s", lope_show_count(count).text, noun, count == 1 ? "" : "s");
}

lope_amount lope_show_work(const json_t *result) {
    return show(
        "%s, %s, %s",
        lope_show_plural(lope_result_number(result, "training_iteration"), "iteration").text,
        lope_show_plural(lope_result_number(result, LOPE_STEPS_METRIC), "step").text,
        lope_show_duration(lope_result_number(result, "time_total_s")).text);
}
