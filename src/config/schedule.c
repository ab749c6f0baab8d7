#include "config/config.h"

double lope_schedule_value(const lope_schedule *schedule, double step) {
    const double *steps = schedule->steps, *values = schedule->values;
    if (step <= steps[0])
        return values[0];
    for (int next = 1; next < schedule->count; next++) {
        if (step < steps[next]) {
            double share = (step - steps[next - 1]) / (steps[next] - steps[next - 1]);
            return values[next - 1] + share * (values[next] - values[next - 1]);
        }
    }
    return values[schedule->count - 1];
}
