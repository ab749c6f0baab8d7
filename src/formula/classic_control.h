// The dynamics of the built-in environments, with Gymnasium's constants and in its double
// precision. Each `advance` changes the state by one step and gives the reward and whether the
// episode is over.
#ifndef LOPE_FORMULA_CLASSIC_CONTROL_H
#define LOPE_FORMULA_CLASSIC_CONTROL_H

#include "formula/operations.h"

#define PI 3.14159265358979323846

typedef struct control_step {
    double reward;
    bool terminated;
} control_step;

FORMULA double clamp_double(double value, double low, double high) {
    value = value < low ? low : value;
    return value > high ? high : value;
}

// Through memory, since GCC 12's vectoriser drops the rounding from a pair of such casts.
FORMULA double round_to_single(double value) {
    volatile float single = (float)value;
    return single;
}

// Into [-pi, pi).
FORMULA double wrap_angle(double angle) {
    return angle - 2 * PI * floor((angle + PI) / (2 * PI));
}

// Barto, Sutton and Anderson, 1983. State: position, velocity, angle, angular velocity.
FORMULA control_step advance_cart_pole(double *state, float action, bool only_punish_falls) {
    const double gravity = 9.8, pole_mass = 0.1, per_mass = 1 / 1.1, half_length = 0.5, dt = 0.02;
    double force = action == 1.0f ? 10.0 : -10.0, sine = sin(state[2]), cosine = cos(state[2]);
    double push = (force + pole_mass * half_length * state[3] * state[3] * sine) * per_mass;
    double turning = (gravity * sine - cosine * push) /
                     (half_length * (4.0 / 3.0 - pole_mass * per_mass * cosine * cosine));
    double acceleration = push - pole_mass * half_length * per_mass * turning * cosine;
    state[0] += dt * state[1];
    state[1] += dt * acceleration;
    state[2] += dt * state[3];
    state[3] += dt * turning;
    control_step step = {1.0, fabs(state[0]) > 2.4 || fabs(state[2]) > 12 * 2 * PI / 360};
    if (only_punish_falls)
        step.reward = step.terminated ? -1.0 : 0.0;
    return step;
}

// State: angle from upright, angular velocity.
FORMULA control_step advance_pendulum(double *state, float action, double gravity) {
    const double dt = 0.05;
    double torque = clamp_double(action, -2.0, 2.0), angle = wrap_angle(state[0]);
    control_step step = {-(angle * angle + 0.1 * state[1] * state[1] + 0.001 * torque * torque),
                         false};
    state[1] =
        clamp_double(state[1] + (1.5 * gravity * sin(state[0]) + 3 * torque) * dt, -8.0, 8.0);
    state[0] += state[1] * dt;
    return step;
}

// Sutton, 1996, for two links of unit mass, length and inertia. State: both angles, then both
// rates.
FORMULA void acrobot_rates(const double *state, double torque, double *rates) {
    const double gravity = 9.8;
    double sine = sin(state[1]), cosine = cos(state[1]);
    double inertia = 3.5 + cosine, coupling = 1.25 + 0.5 * cosine;
    double outer_pull = 0.5 * gravity * sin(state[0] + state[1]);
    double inner_pull =
        1.5 * gravity * sin(state[0]) + outer_pull - (0.5 * state[3] + state[2]) * state[3] * sine;
    double ratio = coupling / inertia;
    rates[0] = state[2];
    rates[1] = state[3];
    rates[3] = (torque + ratio * inner_pull - 0.5 * state[2] * state[2] * sine - outer_pull) /
               (1.25 - coupling * ratio);
    rates[2] = -(coupling * rates[3] + inner_pull) / inertia;
}

// One fourth-order Runge-Kutta step.
FORMULA control_step advance_acrobot(double *state, float action) {
    const double dt = 0.2;
    double probe[4], rates[4] = {0, 0, 0, 0}, sum[4] = {0, 0, 0, 0};
    for (int stage = 0; stage < 4; stage++) {
        for (int i = 0; i < 4; i++)
            probe[i] = state[i] + (stage == 3 ? dt : dt / 2) * rates[i];
        acrobot_rates(probe, action - 1.0, rates);
        for (int i = 0; i < 4; i++)
            sum[i] += stage == 0 || stage == 3 ? rates[i] : 2 * rates[i];
    }
    state[0] = wrap_angle(state[0] + dt / 6 * sum[0]);
    state[1] = wrap_angle(state[1] + dt / 6 * sum[1]);
    state[2] = clamp_double(state[2] + dt / 6 * sum[2], -4 * PI, 4 * PI);
    state[3] = clamp_double(state[3] + dt / 6 * sum[3], -9 * PI, 9 * PI);
    bool above_line = -cos(state[0]) - cos(state[0] + state[1]) > 1.0;
    control_step step = {above_line ? 0.0 : -1.0, above_line};
    return step;
}

// Moore, 1990. State: position, velocity. Returns whether the car is at the goal.
FORMULA bool drive_car(double *state, double push, double goal, double goal_velocity) {
    state[1] = clamp_double(state[1] + (push - 0.0025 * cos(3 * state[0])), -0.07, 0.07);
    state[0] = clamp_double(state[0] + state[1], -1.2, 0.6);
    if (state[0] == -1.2 && state[1] < 0)
        state[1] = 0;
    return state[0] >= goal && state[1] >= goal_velocity;
}

FORMULA control_step advance_mountain_car(double *state, float action, double goal_velocity) {
    control_step step = {-1.0, drive_car(state, (action - 1.0) * 0.001, 0.5, goal_velocity)};
    return step;
}

FORMULA control_step advance_continuous_car(double *state, float action, double goal_velocity) {
    bool arrived = drive_car(state, clamp_double(action, -1.0, 1.0) * 0.0015, 0.45, goal_velocity);
    state[0] = round_to_single(state[0]); // this one keeps its state in single precision
    state[1] = round_to_single(state[1]);
    control_step step = {(arrived ? 100.0 : 0.0) - 0.1 * action * action, arrived};
    return step;
}

FORMULA control_step advance_control(word kind, double *state, float action, double option) {
    switch (kind) {
    case LOPE_CART_POLE:
        return advance_cart_pole(state, action, option != 0);
    case LOPE_PENDULUM:
        return advance_pendulum(state, action, option);
    case LOPE_ACROBOT:
        return advance_acrobot(state, action);
    case LOPE_MOUNTAIN_CAR:
        return advance_mountain_car(state, action, option);
    default:
        return advance_continuous_car(state, action, option);
    }
}

// The starting value of one state variable, given a draw from (-1, 1).
FORMULA double start_control(word kind, word variable, double draw) {
    switch (kind) {
    case LOPE_CART_POLE:
        return 0.05 * draw;
    case LOPE_PENDULUM:
        return variable == 0 ? PI * draw : variable == 1 ? draw : 0.0;
    case LOPE_ACROBOT:
        return round_to_single(0.1 * draw);
    default:
        return variable == 0 ? -0.5 + 0.1 * draw : 0.0;
    }
}

// Angles come first in a state, and each is seen as its cosine and sine.
FORMULA void observe_control(word kind, const double *state, GLOBAL float *observation, word size) {
    if (kind == LOPE_CART_POLE && size == 2) { // without its velocities
        observation[0] = (float)state[0];
        observation[1] = (float)state[2];
        return;
    }
    word angles = kind == LOPE_ACROBOT ? 2 : kind == LOPE_PENDULUM;
    for (word i = 0; i < LOPE_BUILTIN_VARIABLES && angles + i < size; i++) {
        if (i < angles) {
            observation[i + i] = (float)cos(state[i]);
            observation[i + i + 1] = (float)sin(state[i]);
        } else {
            observation[angles + i] = (float)state[i];
        }
    }
}

#endif
