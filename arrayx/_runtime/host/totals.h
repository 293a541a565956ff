/* The running state of one reduction, which takes its terms a block at a time. */
#ifndef ARRAYX_TOTALS_H
#define ARRAYX_TOTALS_H

#include "loops.h"

/* `columns` reductions run side by side. A row holds one term of each. */
typedef struct {
    const Reduction *reduction;
    Index columns;
    Index rows;  /* taken so far */
    char *lanes; /* of the present chunk; for one column, its terms so far */
    char *tree;  /* level k holds the total of 2^k chunks, if bit k of their number is set */
    /* A sum in halves has in `tree` the first halves of the cuts that it is inside of, the outermost first. */
    Index length, next, held; /* of the whole; of the piece to come; and how much of that is in `lanes` */
    int depth;
    Index *second_halves; /* for each cut its length, or 0 once it has begun */
} Totals;

Index totals_bytes(const Reduction *reduction, Index columns, Index rows);
void totals_start(Totals *totals, const Reduction *reduction, Index columns, Index rows, char *memory);
/* `results` has room for one row. It must be the same in every call, up to `totals_finish`. */
void totals_take(Totals *totals, char *results, const char *terms, Index rows);
/* Whether no later term can change the result of a single column. */
int totals_are_settled(const Totals *totals, const char *results);
/* Leaves the results, and is ready to start again. */
void totals_finish(Totals *totals, char *results);
/* `count` whole reductions of `rows` rows each. */
void totals_of_each(Totals *totals, char *results, const char *terms, Index count, Index rows);
/* The same, in memory of its own. Returns -1 if there is none. */
int totals_at_once(const Reduction *reduction, char *results, const char *terms, Index count, Index rows, Index columns);
/* Leaves in the first of `count` rows of results their total. All but the last are of the same 2^k chunks. */
void totals_merge(const Reduction *reduction, char *results, Index count, Index columns);

#endif
