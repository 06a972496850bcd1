#pragma once

#include <polder/http/headers.hpp>

namespace polder::http::detail {

/// Which of a response's header fields stay on the answer to a failure. Those that describe the body that was meant
/// never do. Cookies, redirects and leave to cache stay only if a router's middleware set them. All others stay.
class FailureFields {
 public:
  /// Until a router says otherwise, all that is set is the handler's.
  void reset() {
    stage_ = Stage::in_handler;
    before_handler_.clear();
    after_handler_.clear();
  }

  void enter_middleware() { stage_ = Stage::before_handler; }

  void enter_handler(const Headers& headers) {
    stage_ = Stage::in_handler;
    if (!headers.empty()) before_handler_ = headers;
  }

  void leave_handler(const Headers& headers) {
    if (stage_ != Stage::in_handler) return;
    after_handler_ = headers;
    stage_ = Stage::after_handler;
  }

  /// Removes what may not stay.
  void filter(Headers& headers);

 private:
  enum class Stage : std::uint8_t { before_handler, in_handler, after_handler };

  Stage stage_ = Stage::in_handler;
  Headers before_handler_;
  Headers after_handler_;
};

}  // namespace polder::http::detail
