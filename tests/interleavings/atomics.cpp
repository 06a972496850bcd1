// The calls that the compiler inserts for TSan. There is one real thread, so plain accesses will do.
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tests/interleavings/explorer.hpp"
#include "tests/interleavings/traffic.hpp"

namespace {

// Gives the old value. Relaxed operations are statistics and hints, and not worth a choice.
template <class Word, class Change>
Word update(volatile Word* place, int order, Change change) {
  if (order != static_cast<int>(std::memory_order_relaxed)) polder::interleavings::step();
  const Word old = *place;
  *place = static_cast<Word>(change(old));
  polder::interleavings::note_access(place, *place != old);
  if (*place != old) ++polder::interleavings::writes;
  return old;
}

template <class Word>
bool compare_exchange(volatile Word* place, Word* expected, Word desired, int order) {
  const Word wanted = *expected;
  *expected = update(place, order, [&](Word old) { return old == wanted ? desired : old; });
  return *expected == wanted;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define POLDER_WORD(bits, bytes, Word)                                                                              \
  void __tsan_read##bytes(void* place) { polder::interleavings::note_access(place, false); }                        \
  void __tsan_write##bytes(void* place) { polder::interleavings::note_access(place, true); }                        \
  Word __tsan_atomic##bits##_load(volatile Word* place, int order) {                                                \
    return update(place, order, [](Word old) { return old; });                                                      \
  }                                                                                                                 \
  void __tsan_atomic##bits##_store(volatile Word* place, Word value, int order) {                                   \
    update(place, order, [=](Word) { return value; });                                                              \
  }                                                                                                                 \
  Word __tsan_atomic##bits##_exchange(volatile Word* place, Word value, int order) {                                \
    return update(place, order, [=](Word) { return value; });                                                       \
  }                                                                                                                 \
  Word __tsan_atomic##bits##_fetch_add(volatile Word* place, Word value, int order) {                               \
    return update(place, order, [=](Word old) { return old + value; });                                             \
  }                                                                                                                 \
  Word __tsan_atomic##bits##_fetch_sub(volatile Word* place, Word value, int order) {                               \
    return update(place, order, [=](Word old) { return old - value; });                                             \
  }                                                                                                                 \
  Word __tsan_atomic##bits##_fetch_or(volatile Word* place, Word value, int order) {                                \
    return update(place, order, [=](Word old) { return old | value; });                                             \
  }                                                                                                                 \
  Word __tsan_atomic##bits##_fetch_and(volatile Word* place, Word value, int order) {                               \
    return update(place, order, [=](Word old) { return old & value; });                                             \
  }                                                                                                                 \
  bool __tsan_atomic##bits##_compare_exchange_weak(volatile Word* place, Word* old, Word value, int order, int) {   \
    return compare_exchange(place, old, value, order);                                                              \
  }                                                                                                                 \
  bool __tsan_atomic##bits##_compare_exchange_strong(volatile Word* place, Word* old, Word value, int order, int) { \
    return compare_exchange(place, old, value, order);                                                              \
  }

extern "C" {
POLDER_WORD(8, 1, std::uint8_t)
POLDER_WORD(16, 2, std::uint16_t)
POLDER_WORD(32, 4, std::uint32_t)
POLDER_WORD(64, 8, std::uint64_t)
void __tsan_init() {}
void __tsan_read16(void* place) { __tsan_read8(place); }
void __tsan_write16(void* place) { __tsan_write8(place); }
void __tsan_read_range(void* place, std::size_t) { __tsan_read8(place); }
void __tsan_write_range(void* place, std::size_t) { __tsan_write8(place); }
void __tsan_acquire(void*) {
  if (polder::interleavings::traffic) ++polder::interleavings::traffic->locks;
}
void __tsan_vptr_update(void*, void*) {}
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
