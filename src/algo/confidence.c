#include "algo/confidence.h"

#include <math.h>

enum {
    MANY = 500 // degrees of freedom, from which the expansion is good to twelve digits
};

static const double confidence = 0.95, normal_quantile = 1.959963984540054;
static const double right_angle = 1.5707963267948966;

// The probability that |t| is below sqrt(freedom) x tan(angle). Abramowitz and Stegun, 26.7.3-4.
static double probability_within(double angle, int freedom) {
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (int power = freedom % 2; power < freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / right_angle : sin(angle) * sum;
}

// In powers of 1 / freedom. Abramowitz and Stegun, 26.7.5.
static double expand(double freedom) {
    double z = normal_quantile, square = z * z;
    double first = (square + 1) / 4, second = ((5 * square + 16) * square + 3) / 96,
           third = (((3 * square + 19) * square + 17) * square - 15) / 384,
           fourth =
               ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160;
    return z * (1 + (first + (second + (third + fourth / freedom) / freedom) / freedom) / freedom);
}

static double quantile(int freedom) {
    if (freedom >= MANY)
        return expand(freedom);
    double low = 0, high = right_angle;
    for (int halving = 0; halving < 56; halving++) {
        double middle = (low + high) / 2;
        *(probability_within(middle, freedom) < confidence ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low);
}

double lope_margin_of_mean(double deviation, int count) {
    return count < 2 ? NAN : quantile(count - 1) * deviation / sqrt(count - 1);
}
