#pragma once

namespace polder::platform {

/// A line such as ` in fiber 2 "name", spawned at main.cpp:9`, which is empty outside a fiber. If `has_exception`, the
/// next line has the frames that the latest one has passed through, as numbers in the program's map.
const char* describe_crash(bool has_exception);

}  // namespace polder::platform
