// The examples' command lines: `--name VALUE` or `--name=VALUE`, and `--help`.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace example {

struct Flag {
  /// `--listen`, or a name such as `URL` for an argument that stands alone.
  std::string name;
  std::string placeholder;
  std::string help;
  /// Holds the default, and gets the value.
  std::string* value;
  bool required = false;
};

[[noreturn]] inline void show_help(std::string_view summary, const std::vector<Flag>& flags) {
  std::printf("%s\n\n", std::string(summary).c_str());
  for (const Flag& flag : flags) {
    std::string note = flag.value->empty() ? "" : " (default " + *flag.value + ")";
    if (flag.required) note = " (required)";
    std::printf("  %-22s%s%s\n", (flag.name + " " + flag.placeholder).c_str(), flag.help.c_str(), note.c_str());
  }
  std::printf("  %-22s%s\n", "--help", "show this text");
  std::exit(0);
}

[[noreturn]] inline void refuse(const std::string& problem) {
  std::fprintf(stderr, "%s; try --help\n", problem.c_str());
  std::exit(2);
}

/// Fills in the flags' values. Exits after `--help`, or if the command line is wrong.
inline void parse_command_line(int argc, char** argv, std::string_view summary, const std::vector<Flag>& flags) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") != 0) show_help(summary, flags);
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const bool is_named = word.starts_with('-');
    const std::size_t equals = word.find('=');
    const auto flag = std::ranges::find_if(flags, [&](const Flag& each) {
      return is_named ? each.name == word.substr(0, equals) : !each.name.starts_with('-') && each.value->empty();
    });
    if (flag == flags.end()) refuse("unknown argument " + word);
    if (is_named && equals == std::string::npos && ++index == words.size()) refuse(word + " needs a value");
    *flag->value = is_named && equals != std::string::npos ? word.substr(equals + 1) : words[index];
  }
  for (const Flag& flag : flags) {
    if (flag.required && flag.value->empty()) refuse(flag.name + " is required");
  }
}

}  // namespace example
