// A protobuf message by the numbers of its fields, since not every target has protobuf's library.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace interop {

class Fields {
 public:
  Fields&& with(unsigned number, std::uint64_t value) && { return std::move(*this).add({number, varint, value, {}}); }
  Fields&& with(unsigned number, std::string bytes) && {
    return std::move(*this).add({number, delimited, 0, std::move(bytes)});
  }
  Fields&& with(unsigned number, const Fields& inner) && { return std::move(*this).with(number, inner.encoded()); }
  Fields&& with_double(unsigned number, double value) && {
    return std::move(*this).add({number, fixed64, 0, {reinterpret_cast<const char*>(&value), sizeof value}});
  }

  [[nodiscard]] std::uint64_t integer(unsigned number) const { return last(number).value; }
  [[nodiscard]] std::string bytes(unsigned number) const { return last(number).bytes; }
  [[nodiscard]] Fields inner(unsigned number) const { return decoded(bytes(number)); }
  [[nodiscard]] std::vector<Fields> repeated(unsigned number) const {
    std::vector<Fields> all;
    for (const Field& field : fields_) {
      if (field.number == number) all.push_back(decoded(field.bytes));
    }
    return all;
  }

  /// Each field from that number on moves up by one.
  Fields&& with_gap_at(unsigned number) && {
    for (Field& field : fields_) field.number += field.number >= number ? 1 : 0;
    return std::move(*this);
  }

  [[nodiscard]] std::string encoded() const {
    std::string wire;
    for (const Field& field : fields_) {
      put(wire, field.number << 3U | field.type);
      if (field.type != fixed64) put(wire, field.type == varint ? field.value : field.bytes.size());
      wire += field.bytes;
    }
    return wire;
  }

  bool SerializeToString(std::string* wire) const {  // NOLINT(readability-identifier-naming): it is protobuf's.
    *wire = encoded();
    return true;
  }

  bool ParseFromString(std::string_view wire) {  // NOLINT(readability-identifier-naming)
    while (!wire.empty()) {
      const auto key = static_cast<unsigned>(take(wire));
      Field field{key >> 3U, key & 7U, (key & 7U) == fixed64 ? 8 : take(wire), {}};
      if (field.type > delimited || (field.type != varint && field.value > wire.size())) return false;
      if (field.type != varint) field.bytes = wire.substr(0, static_cast<std::size_t>(field.value));
      wire.remove_prefix(field.bytes.size());
      fields_.push_back(std::move(field));
    }
    return true;
  }

 private:
  static constexpr unsigned varint = 0;
  static constexpr unsigned fixed64 = 1;
  static constexpr unsigned delimited = 2;

  struct Field {
    unsigned number;
    unsigned type;
    std::uint64_t value;
    std::string bytes;
  };

  static void put(std::string& wire, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) wire += static_cast<char>(value | 0x80U);
    wire += static_cast<char>(value);
  }

  static std::uint64_t take(std::string_view& wire) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; !wire.empty() && shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(wire.front());
      wire.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  static Fields decoded(std::string_view wire) {
    Fields fields;
    fields.ParseFromString(wire);
    return fields;
  }

  Fields&& add(Field field) && {
    fields_.push_back(std::move(field));
    return std::move(*this);
  }

  [[nodiscard]] const Field& last(unsigned number) const {
    static const Field absent{};
    const Field* found = &absent;
    for (const Field& field : fields_) found = field.number == number ? &field : found;
    return *found;
  }

  std::vector<Field> fields_;
};

}  // namespace interop
