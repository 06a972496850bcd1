#include <utility>

#include "posix/call.hpp"

namespace polder::detail::posix {

void run_on_stack(Call& call, Stack stack) {
  platform::Context& context = call.fiber.context;
  call.caller = std::exchange(context, {});
  platform::prepare_context(context, stack, stack.data() + stack.size(), &Call::enter, &call);
  platform::switch_context(call.caller, context);
  platform::release_context(context);
  context = call.caller;
}

}  // namespace polder::detail::posix
