// What a trial is told when it has reported.
#ifndef LOPE_TUNE_VERDICT_H
#define LOPE_TUNE_VERDICT_H

typedef enum lope_verdict {
    LOPE_CONTINUE,
    LOPE_STOP, // for good: this row is its last
    LOPE_SAVE, // write a checkpoint, say so, and wait for CONTINUE or PAUSE
    LOPE_PAUSE // give up the worker; only after SAVE
} lope_verdict;

#endif
