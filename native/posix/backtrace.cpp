#include <cxxabi.h>
#include <dlfcn.h>
#include <unwind.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "runtime/base/compiler.hpp"
#include "runtime/contract/platform.hpp"

#ifdef __ELF__
#include <link.h>

#include <fstream>
#endif

namespace polder::platform {

namespace {

struct Place {
  std::string file;
  std::uintptr_t offset = 0;
  std::string symbol;
};

#ifdef __ELF__

template <class Item>
std::vector<Item> read_items(std::ifstream& file, std::uint64_t start, std::uint64_t size) {
  std::vector<Item> items(size / sizeof(Item));
  file.seekg(static_cast<std::streamoff>(start));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof(Item)));
  return items;
}

// `dladdr` knows only what is exported, and the functions of a program are not.
std::string symbol_at(const std::string& path, std::uintptr_t offset) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_items<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr))).front();
  const auto sections = read_items<ElfW(Shdr)>(file, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)));
  for (const auto& section : sections) {
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    for (const auto& symbol : read_items<ElfW(Sym)>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || offset - symbol.st_value >= symbol.st_size) continue;
      std::string name;
      file.seekg(static_cast<std::streamoff>(sections.at(section.sh_link).sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name;
    }
  }
  return {};
}

Place locate(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* file = "";
    std::uintptr_t base = 0;
  } search{address};
  const auto holds_it = [](dl_phdr_info* module, std::size_t /*size*/, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || wanted.address - module->dlpi_addr - segment.p_vaddr >= segment.p_memsz)
        continue;
      wanted.file = module->dlpi_name;
      wanted.base = module->dlpi_addr;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(holds_it, &search);
  // Linux gives no name for the program itself.
  return {search.file, address - search.base,
          symbol_at(*search.file ? search.file : "/proc/self/exe", address - search.base)};
}

#else

Place locate(std::uintptr_t address) {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void*>(address), &found) == 0) return {"", address, ""};
  return {found.dli_fname, address - reinterpret_cast<std::uintptr_t>(found.dli_fbase),
          found.dli_sname ? found.dli_sname : ""};
}

#endif

}  // namespace

POLDER_NOINLINE std::size_t capture_backtrace(std::span<void*> frames) {
  std::span<void*> rest = frames;
  const auto add_frame = [](_Unwind_Context* frame, void* data) {
    std::span<void*>& room = *static_cast<std::span<void*>*>(data);
    if (room.empty() || _Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
    room.front() = reinterpret_cast<void*>(_Unwind_GetIP(frame));  // NOLINT(performance-no-int-to-ptr)
    room = room.subspan(1);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(add_frame, &rest);
  return frames.size() - rest.size();
}

std::string describe_frame(const void* return_address) {
  const Place place = locate(reinterpret_cast<std::uintptr_t>(return_address) - 1);  // Inside the call.
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(place.symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::array<char, 24> offset{};
  std::snprintf(offset.data(), offset.size(), "+%#llx)", static_cast<unsigned long long>(place.offset));
  const std::string name = plain ? plain.get() : place.symbol.empty() ? "?" : place.symbol;
  return name + " (" + place.file.substr(place.file.find_last_of('/') + 1) + offset.data();
}

}  // namespace polder::platform
