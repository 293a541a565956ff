/* A shared job leaves its results in other cores' caches. Where those are far apart, as on two dies, the statements
   that follow lose more than the job has gained. No estimate can know that, so now and then the other way has a trial,
   and the program keeps the one under which it goes faster. No bit depends on the outcome. */
#include "pacing.h"

enum {
    SAMPLE = 32000000, /* work, which takes a few milliseconds. A job that is as long is always shared */
    SETTLING = SAMPLE / 4, /* in which the arrays move between the caches after a change */
    /* So many times what a trial has lost must pass before the next, and twice that after each further one. */
    LEAST_PATIENCE = 16,
    MOST_PATIENCE = 256,
    LEAST_REST_NS = 6000000,
    LONGEST_ALONE_NS = 100000000, /* for the program may have gone on to other work */
};

/* A job is charged the time until the next, up to this many nanoseconds for each unit of its work. The rest is the
   program's own, and would only add noise. */
static const double MOST_CHARGED = 1;
static const double MARGIN = 0.97; /* by which going alone must win */

static struct {
    int is_alone, is_trial, patience;
    double largest; /* of the jobs that have been tried alone */
    double latest_work;
    double work, time; /* of the sample so far */
    double pace;       /* to be beaten, in nanoseconds for a unit of work */
    int64_t latest_start, next_trial;
} state = {.patience = LEAST_PATIENCE};

static void change_way(void) { state.is_alone = !state.is_alone, state.work = -SETTLING; }

static void end_trial(double pace, int64_t time) {
    const int has_won = state.is_alone ? pace < MARGIN * state.pace : MARGIN * pace <= state.pace;
    double rest = LEAST_REST_NS;
    if (has_won) {
        state.patience = LEAST_PATIENCE;
    } else {
        if (pace > state.pace) rest += state.patience * (pace - state.pace) * (SAMPLE + SETTLING);
        if (state.patience < MOST_PATIENCE) state.patience *= 2;
        change_way();
    }
    state.next_trial = time + (int64_t)(state.is_alone && rest > LONGEST_ALONE_NS ? LONGEST_ALONE_NS : rest);
}

static void end_sample(int64_t time) {
    const double pace = state.time / state.work;
    state.work = state.time = 0;
    if (state.is_trial) {
        end_trial(pace, time);
        state.is_trial = 0, state.pace = 0;
    } else if (time < state.next_trial || !state.pace) {
        state.pace = pace;
    } else { /* the better of two, since the sample in which a trial falls due is likely to be a slow one */
        state.is_trial = 1, state.pace = pace < state.pace ? pace : state.pace;
        if (!state.is_alone) state.largest = 0;
        change_way();
    }
}

int does_sharing_pay(double work, int64_t time) {
    const double elapsed = (double)(time - state.latest_start), most = MOST_CHARGED * state.latest_work;
    if (state.work < 0) {
        state.work = state.work + state.latest_work < 0 ? state.work + state.latest_work : 0;
    } else {
        state.work += state.latest_work, state.time += elapsed < most ? elapsed : most;
        if (state.work >= SAMPLE) end_sample(time);
    }
    state.latest_start = time, state.latest_work = work < SAMPLE ? work : 0;
    if (state.is_alone && state.is_trial && state.latest_work > state.largest) state.largest = work;
    return !state.is_alone || work > 2 * state.largest || work >= SAMPLE;
}
