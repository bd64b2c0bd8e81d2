// Carries data between one writing thread and one reading thread. Neither waits or allocates.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace meta_agent_ros
{

template <typename T, std::size_t CAPACITY>
class Queue
{
public:
  // False if it is full.
  bool push(const T & item)
  {
    if (pushed_ - popped_ == CAPACITY) {
      return false;
    }
    items_[pushed_ % CAPACITY] = item;
    ++pushed_;
    return true;
  }

  const T * front() const { return pushed_ == popped_ ? nullptr : &items_[popped_ % CAPACITY]; }
  void pop() { ++popped_; }
  void clear() { popped_ = pushed_.load(); }

private:
  std::array<T, CAPACITY> items_{};
  std::atomic<std::size_t> pushed_{0}, popped_{0};
};

// Keeps only the newest item: a triple buffer.
template <typename T>
class Latest
{
public:
  void put(const T & item)
  {
    items_[written_] = item;
    written_ = spare_.exchange(written_ | FRESH) & ~FRESH;
  }

  // Null if nothing has been put since the last call.
  const T * take()
  {
    if (!(spare_ & FRESH)) {
      return nullptr;
    }
    read_ = spare_.exchange(read_) & ~FRESH;
    return &items_[read_];
  }

private:
  static constexpr unsigned FRESH = 4;

  std::array<T, 3> items_{};
  unsigned written_ = 0, read_ = 1;
  std::atomic<unsigned> spare_{2};
};

}  // namespace meta_agent_ros
