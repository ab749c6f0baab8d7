// How far a mean of a few episodes may be from the true one.
#ifndef LOPE_ALGO_CONFIDENCE_H
#define LOPE_ALGO_CONFIDENCE_H

// Half the width of the 95% confidence interval of a mean, by Student's t. `deviation` is the root
// of the `count` values' mean squared distance from their mean. NAN for fewer than two.
double lope_margin_of_mean(double deviation, int count);

#endif
