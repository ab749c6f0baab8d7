#include "driver/objects.h"

#include <cstring>

namespace stand_in {

std::map<const void *, Object *> &objects() {
    static auto *const all = new std::map<const void *, Object *>;
    return *all;
}

void require_alive(const void *handle, const char *kind) {
    auto found = objects().find(handle);
    require(found != objects().end() && strcmp(found->second->kind, kind) == 0,
            "the handle is not that of any ", kind);
    require(found->second->alive, "the ", kind, " has been released");
}

void require_current(const Object &object) {
    require(object.context == current_context(), "the ", object.kind, " is of another context");
}

void destroy_unused(Object &object) {
    require(object.pending == 0, "queued work still uses the ", object.kind);
    object.alive = false;
}

} // namespace stand_in
