#pragma once

namespace polder::detail {

/// Base of an item that can be in one `List<Item, Tag>`.
template <class Tag = void>
struct Link {
  Link* previous = nullptr;
  Link* next = nullptr;
};

/// An intrusive, doubly linked list. It allocates nothing and owns nothing.
template <class Item, class Tag = void>
class List {
 public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] Item* front() const { return static_cast<Item*>(head_); }
  [[nodiscard]] static Item* after(const Link<Tag>& link) { return static_cast<Item*>(link.next); }

  /// `link` must be in this list or in none.
  [[nodiscard]] bool contains(const Link<Tag>& link) const { return link.previous || head_ == &link; }

  void push_back(Link<Tag>& link) {
    link.previous = tail_;
    (tail_ ? tail_->next : head_) = &link;
    tail_ = &link;
  }

  void push_front(Link<Tag>& link) {
    link.next = head_;
    (head_ ? head_->previous : tail_) = &link;
    head_ = &link;
  }

  void remove(Link<Tag>& link) {
    (link.previous ? link.previous->next : head_) = link.next;
    (link.next ? link.next->previous : tail_) = link.previous;
    link = {};
  }

  Item* pop_front() {
    Item* item = front();
    if (item) remove(*head_);
    return item;
  }

 private:
  Link<Tag>* head_ = nullptr;
  Link<Tag>* tail_ = nullptr;
};

}  // namespace polder::detail
