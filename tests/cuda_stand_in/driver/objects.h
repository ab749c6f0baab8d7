// What handles stand for. Nothing is ever deleted, so a stale handle cannot pass for a new one.
#ifndef STAND_IN_DRIVER_OBJECTS_H
#define STAND_IN_DRIVER_OBJECTS_H

#include "driver/call.h"

#include <map>

namespace stand_in {

struct Object {
    const char *kind = "";
    CUcontext context = nullptr;
    bool alive = true;
    long pending = 0; // pieces of queued work that use it
};

} // namespace stand_in

struct CUctx_st : stand_in::Object {
    static constexpr const char *called = "context";
    const stand_in::Card *card = nullptr;
    int retained = 0;
    size_t allocated = 0;
    bool was_unreachable = false; // a push failed, so its user could not tidy up
};

namespace stand_in {

// Every object there has been, by its handle.
std::map<const void *, Object *> &objects();

const Card &card_of(CUdevice device);

// Requires that the calling thread has one.
CUcontext current_context();

template <typename Type> Type *create(CUcontext context = current_context()) {
    auto *object = new Type;
    object->kind = Type::called;
    object->context = context;
    objects()[object] = object;
    return object;
}

void require_alive(const void *handle, const char *kind);
void require_current(const Object &object);

// Requires a live object of the current context.
template <typename Type> Type &checked(Type *handle) {
    require_alive(handle, Type::called);
    require_current(*handle);
    return *handle;
}

// For what the driver does not promise to keep until its work is done.
void destroy_unused(Object &object);

} // namespace stand_in

#endif
