// What a client sends a service: queries, cookies, forms and uploads.
#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

using http::MultipartReader;

const std::string multipart_type = "Multipart/Form-Data; charset=utf-8; Boundary=\"b\"";

std::string posting(const std::string& type, const std::string& body) {
  return request_for("POST /",
                     "Content-Type: " + type + "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n") +
         body;
}

Result<> list_form(http::Request& request, http::Response& response) {
  POLDER_TRY_ASSIGN(const http::Form form, http::read_form(request));
  std::string list;
  for (const auto& field : form.fields)
    list += field.name + "(" + field.file_name.value_or("-") + ")" + field.value + "|";
  return response.send(list);
}

// Each part of a body that comes `step` bytes at a time.
Result<std::string> list_parts(const std::string& body, std::size_t step, const http::MultipartLimits& limits = {}) {
  const auto read = [source = source_of(body), step](std::span<std::byte> into) mutable {
    return source(into.first(std::min(step, into.size())));
  };
  POLDER_TRY_ASSIGN(auto parts, MultipartReader::open(multipart_type, read, limits));
  for (std::string list;;) {
    POLDER_TRY_ASSIGN(const auto part, parts.next());
    if (!part) return list;
    POLDER_TRY_ASSIGN(const std::string content, parts.read_all(1'000'000));
    list += part->name + "(" + part->file_name.value_or("-") + ")" + content + "|";
  }
}

std::string part_with(const std::string& parameters, const std::string& content) {
  return "--b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n";
}

TEST(Form, KeepsRepeatedFieldsAndEncodesThemAgain) {
  const auto form = must(http::Form::parse("a=1&&b=x+y%26%C3%A9&a=&c&d=100%\r\n"));
  EXPECT_EQ(form.get_all("a"), (std::vector<std::string_view>{"1", ""}));
  EXPECT_EQ(form.get("b"), "x y&\xC3\xA9");
  EXPECT_EQ(form.get("c"), "");
  EXPECT_EQ(form.get("e"), std::nullopt);
  EXPECT_EQ(form.encode(), "a=1&b=x%20y%26%C3%A9&a=&c=&d=100%25");
  std::string many;
  for (int index = 0; index < 10'000; ++index) many += "a&";
  EXPECT_EQ(must(http::Form::parse(many)).fields.size(), 10'000U);
  EXPECT_TRUE(fails_with(http::Form::parse(many + "a"), Errc::too_large, "10,000"));
}

FIBER_TEST(Form, ComesInEitherEncodingAndABadOneIsTheClientsFault) {
  Site site(list_form,
            {.max_body_size = 1000, .on_error = [](const Error& error) { ADD_FAILURE() << error.message(); }});
  const std::string body = part_with("name=a", "1") + part_with(R"(name="f"; filename="x.txt")", "text");
  EXPECT_EQ(body_of(site.ask(posting("Application/X-WWW-Form-URLEncoded; charset=UTF-8", "a=1&a=2"))), "a(-)1|a(-)2|");
  EXPECT_EQ(body_of(site.ask(posting(multipart_type, body + "--b--\r\n"))), "a(-)1|f(x.txt)text|");
  EXPECT_EQ(status_of(site.ask(posting(multipart_type, body))), "400");
  EXPECT_EQ(status_of(site.ask(posting("multipart/form-data", body))), "400");
  EXPECT_EQ(status_of(site.ask(posting(multipart_type, body + std::string(1000, 'x')))), "413");
  EXPECT_EQ(status_of(site.ask(posting("application/json", "{}"))), "415");
}

TEST(Multipart, GivesTheSamePartsHoweverTheBytesArrive) {
  const std::string tricky = "\r\n--bb\r\n--b-\r\n-- b\n--b\r\n\r\r\n--\r";
  const std::string large = pattern(200'000);
  const std::string body = "preamble\r\n" + part_with("name=empty", "") + part_with("name=tricky", tricky) +
                           "--b \t\r\n\r\nbare\r\n" + part_with("name=large", large) + "--b--\r\nepilogue";
  const std::string listed = "empty(-)|tricky(-)" + tricky + "|(-)bare|large(-)" + large + "|";
  for (const std::size_t step : {1U, 2U, 5U, 4096U, 1'000'000U}) {
    EXPECT_TRUE(must(list_parts(body, step)) == listed) << step;
    EXPECT_EQ(must(list_parts("--b\ncontent-disposition: form-data; NAME=a\n\none\r\n--b\n\n--b--", step)),
              "a(-)one\r|(-)|");
    EXPECT_EQ(must(list_parts("--b--", step)), "");
  }
}

TEST(Multipart, NeverTakesACutPartForWhole) {
  const std::string body = part_with("name=a", "content") + "--b--";
  for (std::size_t size = 0; size < body.size(); ++size)
    EXPECT_TRUE(fails_with(list_parts(body.substr(0, size), 3), Errc::unexpected_end)) << size;
}

TEST(Multipart, ACallThatWasCancelledLosesNothing) {
  auto source = source_of(part_with("name=a", pattern(1000)) + "--b--");
  const auto read = [&, calls = 0](std::span<std::byte> into) mutable {
    return ++calls % 3 == 0 ? fail(Errc::cancelled) : source(into.first(30));
  };
  auto parts = must(MultipartReader::open(multipart_type, read));
  while (!parts.next()) continue;
  Result<std::string> content = fail(Errc::cancelled);
  while (!content) content = parts.read_all(1000);
  EXPECT_TRUE(*content == pattern(1000));
}

TEST(Multipart, AFilesNameHasNoFolders) {
  for (const auto& [given, name] : std::vector<std::pair<std::string, std::string>>{
           {R"(filename="")", ""},
           {R"(filename="a; b=c.txt")", "a; b=c.txt"},
           {R"(filename="say %22hi%22 100%25")", "say \"hi\" 100%25"},
           {R"(filename="say \"hi\".txt")", "say \"hi\".txt"},
           {R"(filename="../../etc/passwd")", "passwd"},
           {R"(filename="C:\Users\ann\cv.pdf")", "cv.pdf"},
           {R"(filename="a/..")", "_"},
           {R"(filename="e.txt"; filename*=utf-8''..%2F%C3%A9.txt)", "\xC3\xA9.txt"}}) {
    EXPECT_EQ(must(list_parts(part_with(given, "") + "--b--", 100)), "(" + name + ")|");
  }
}

TEST(Multipart, HasItsLimits) {
  const std::string body = part_with("name=a", "1") + part_with("name=b", "2") + "--b--";
  must(list_parts(body, 7, {.max_size = body.size(), .max_parts = 2, .max_head_size = 42}));
  EXPECT_TRUE(fails_with(list_parts(body, 7, {.max_size = body.size() - 1}), Errc::too_large, "body is larger"));
  EXPECT_TRUE(fails_with(list_parts(body, 7, {.max_parts = 1}), Errc::too_large, "parts"));
  EXPECT_TRUE(fails_with(list_parts(body, 7, {.max_head_size = 41}), Errc::too_large, "head"));
  EXPECT_TRUE(
      fails_with(list_parts(part_with("", std::string(1'000'001, 'x')) + "--b--", 9999), Errc::too_large, "a part"));
}

EACH_VERSION_TEST(Multipart, StreamsPastTheLimitOfAWholeBody) {
  Site site(
      [](http::Request& request, http::Response& response) -> Result<> {
        POLDER_TRY_ASSIGN(auto parts, MultipartReader::open(request));
        POLDER_TRY(parts.next());
        POLDER_TRY(parts.next());
        POLDER_TRY(copy(parts, response));
        return {};
      },
      {.max_body_size = 1000});
  const std::string file = pattern(500'000);
  const std::string body = part_with("name=skipped", file) + part_with("name=f", file) + "--b--";
  EXPECT_TRUE(must(text_of(site.client({.version = version}).post("http://site/", multipart_type, body))) == file);
}

FIBER_TEST(Cookies, AreFoundByNameAndQueriesMayRepeat) {
  Site site([](http::Request& request, http::Response& response) {
    EXPECT_EQ(request.query_all("t"), (std::vector<std::string>{"a b", "", "c"}));
    EXPECT_EQ(request.cookie("id"), "x=y");
    EXPECT_EQ(request.cookie("quoted"), "q");
    EXPECT_EQ(request.cookie("late"), "");
    EXPECT_EQ(request.cookie("bare"), std::nullopt);
    return response.send("seen");
  });
  const std::string headers = "Cookie: ID=other;xid=1; bare;id = x=y ; quoted=\"q\"; id=second\r\ncookie: late=\r\n";
  EXPECT_EQ(body_of(site.ask(request_for("GET /?t=a+b&u=1&t&%74=c", headers))), "seen");
}

FIBER_TEST(Cookies, AreSafeByDefaultAndNeverMalformed) {
  Site site([](http::Request&, http::Response& response) {
    for (const http::Cookie& bad :
         std::vector<http::Cookie>{{"a b"},
                                   {"a", "x; Domain=evil"},
                                   {"a", "x\r\nb: c"},
                                   {"a", std::string(4096, 'x')},
                                   {.name = "a", .path = "/;x"},
                                   {.name = "a", .domain = "a;b"},
                                   {.name = "__Host-a", .path = "/p", .is_secure = true},
                                   {.name = "a", .is_secure = false, .same_site = http::SameSite::none}}) {
      EXPECT_TRUE(fails_with(response.set_cookie(bad), Errc::invalid_argument, "set a cookie")) << bad.name;
    }
    must(response.set_cookie({"id", "7"}));
    return response.set_cookie({.name = "old", .max_age = 0s, .is_secure = false, .is_http_only = false});
  });
  EXPECT_TRUE(holds(
      site.ask(request_for("GET /")),
      "Set-Cookie: id=7; Path=/; HttpOnly; SameSite=Lax\r\nSet-Cookie: old=; Path=/; Max-Age=0; SameSite=Lax\r\n"));
  EXPECT_TRUE(holds(site.ask(request_for("GET /", "X-Forwarded-Proto: https\r\n")), "id=7; Path=/; Secure; HttpOnly"));
}

}  // namespace
}  // namespace polder::testing
