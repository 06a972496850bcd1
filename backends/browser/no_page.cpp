// For every target but the web.
#include <polder/page.hpp>

namespace polder {

namespace {

std::unexpected<Error> no_page() { return fail(Errc::not_supported, "only a program for the web has a page"); }

}  // namespace

Result<> page::serve(const std::vector<Export>& /*exports*/, const ServeOptions& /*options*/) { return no_page(); }

// NOLINTNEXTLINE(performance-unnecessary-value-param)
Result<page::Value> detail::call_page(std::vector<page::Value> /*name_and_arguments*/) { return no_page(); }

}  // namespace polder
