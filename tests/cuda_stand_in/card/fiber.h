// Threads of control that take turns. Unlike swapcontext, a switch makes no system call.
#ifndef STAND_IN_CARD_FIBER_H
#define STAND_IN_CARD_FIBER_H

#ifdef __cplusplus
extern "C" {
#endif

// A fiber that will call `start`, which must not return. `stack_end` is aligned to 16.
void *fiber_create(void *stack_end, void (*start)(void));

// Stores the calling fiber in `*from`, and goes on with `to`.
void fiber_switch(void **from, void *to);

#ifdef __cplusplus
}
#endif

#endif
