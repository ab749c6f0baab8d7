// Primary contexts, each thread's stack of contexts, and what must be left at the end.
#include "driver/objects.h"

#include <pthread.h>

namespace stand_in {

using Stack = std::vector<CUcontext>;

static long pushed; // by all threads, and not popped

static void end_thread(void *stack) {
    require(static_cast<Stack *>(stack)->empty(), "a thread ended with a context still pushed");
    delete static_cast<Stack *>(stack);
}

static Stack &thread_stack() {
    static const pthread_key_t key = [] {
        pthread_key_t made = 0;
        pthread_key_create(&made, end_thread);
        return made;
    }();
    if (!pthread_getspecific(key))
        pthread_setspecific(key, new Stack);
    return *static_cast<Stack *>(pthread_getspecific(key));
}

CUcontext current_context() {
    const Stack &stack = thread_stack();
    require(!stack.empty(), "this thread has no current context");
    require(stack.back()->alive, "the current context has been released");
    return stack.back();
}

static CUcontext primary_context(const Card &card) {
    for (const auto &[handle, object] : objects())
        if (!object->context && object->alive && static_cast<CUcontext>(object)->card == &card)
            return static_cast<CUcontext>(object);
    return nullptr;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
    Call call(__func__, Needs::init);
    const Card &card = card_of(device);
    CUcontext &result = result_at(retained);
    call.note("uuid", card.uuid);
    if (card.mode != "default")
        call.fail(card.mode == "taken" ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_ERROR_UNKNOWN);
    if (call.failed())
        return call.result();
    result = primary_context(card);
    if (!result)
        result = create<CUctx_st>(nullptr);
    result->card = &card;
    result->retained++;
    return CUDA_SUCCESS;
}

// The last release frees what is left. But that would be a leak if the context had another user.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    Call call(__func__, Needs::init);
    CUcontext context = primary_context(card_of(device));
    require(context, "the primary context is not retained");
    if (--context->retained > 0)
        return call.result();
    for (const auto &[handle, object] : objects()) {
        if (object->context == context) {
            require(!object->alive || context->was_unreachable,
                    "a leak: the context still has its ", object->kind);
            object->alive = false;
        }
    }
    context->alive = false;
    return call.result();
}

CUresult cuCtxPushCurrent(CUcontext context) {
    Call call(__func__, Needs::init);
    require_alive(context, CUctx_st::called);
    context->was_unreachable |= call.failed();
    if (!call.failed()) {
        thread_stack().push_back(context);
        pushed++;
    }
    return call.result();
}

CUresult cuCtxPopCurrent(CUcontext *popped) {
    Call call(__func__, Needs::init);
    Stack &stack = thread_stack();
    require(!stack.empty(), "this thread has no context to pop");
    if (popped)
        *popped = stack.back();
    stack.pop_back();
    pushed--;
    return call.result();
}

__attribute__((destructor)) static void end_process() {
    require(pushed == 0, "the process ended with a context still pushed");
    for (const auto &[handle, object] : objects())
        require(!object->alive, "a leak: the process ended without releasing its ", object->kind);
    log_line("exit 0");
}

} // namespace stand_in
