// Every setting is a whole number; anything else is refused, so that a typo cannot switch a check off.
#include "settings.hpp"

#include <cstdlib>

namespace sim {

static u64 number(const char *name, u64 fallback) {
    const char *text = std::getenv(name);
    if (!text || !*text) return fallback;
    if (text[std::strspn(text, "0123456789")]) die(format("%s is \"%s\", not a whole number", name, text));
    return std::strtoull(text, nullptr, 10);
}

const Settings settings = {
    number("CUDASIM_SEED", 0),
    number("CUDASIM_FAIL_ALLOC", 0),
    number("CUDASIM_MEMORY", u64{4} << 30),
    number("CUDASIM_DEVICES", 1),
    number("CUDASIM_OPEN_ERROR", 0),
    number("CUDASIM_FAIL_LAUNCH", 0),
    number("CUDASIM_STATS", 0),
    number("CUDASIM_LEAKS", 0) != 0,
    number("CUDASIM_TRACE", 0) != 0,
    number("CUDASIM_FRESH_READS", 0) != 0,
};

} // namespace sim
