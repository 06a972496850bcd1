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
  [[nodiscard]] Item* back() const { return head_ ? static_cast<Item*>(head_->previous) : nullptr; }
  [[nodiscard]] static Item* after(const Link<Tag>& link) { return static_cast<Item*>(link.next); }

  /// `link` must be in this list or in none.
  [[nodiscard]] bool contains(const Link<Tag>& link) const { return link.previous != nullptr; }

  void push_back(Link<Tag>& link) {
    link.previous = head_ ? head_->previous : &link;
    (head_ ? link.previous->next : head_) = &link;
    head_->previous = &link;
  }

  void push_front(Link<Tag>& link) {
    link = {head_ ? head_->previous : &link, head_};
    if (head_) head_->previous = &link;
    head_ = &link;
  }

  void remove(Link<Tag>& link) {
    (link.next ? link.next : head_)->previous = link.previous;
    (&link == head_ ? head_ : link.previous->next) = link.next;
    link = {};
  }

  Item* pop_front() {
    Item* item = front();
    if (item) remove(*head_);
    return item;
  }

 private:
  Link<Tag>* head_ = nullptr;  // Its `previous` is the last, which keeps a list to one word.
};

}  // namespace polder::detail
