/* Whether threads pay for the program's short jobs. */
#ifndef ARRAYX_PACING_H
#define ARRAYX_PACING_H

#include <stdint.h>

/* Notes that a job of so many additions' worth of `work` begins at `time`, and says whether to share it. */
int does_sharing_pay(double work, int64_t time);

#endif
