#include "columns/buffer.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <new>

namespace thresher {
namespace {

#ifdef THRESHER_SANITIZE
constexpr size_t kPooledFrom = SIZE_MAX;  // the sanitizer can only watch what comes from malloc
#else
constexpr size_t kPooledFrom = 16 << 10;
#endif
constexpr size_t kHugePage = 2 << 20;

// Four sizes per doubling, so at most a fifth is wasted and freed buffers still find takers.
size_t size_class(size_t bytes) {
    size_t step = std::bit_floor(bytes) / 4;
    if (bytes > kHugePage / 2) step = std::max(step, kHugePage);
    return (bytes + step - 1) / step * step;
}

char* map_pages(size_t bytes) {
    // Huge pages need aligned addresses, so map one more and trim both ends.
    size_t slack = bytes >= kHugePage ? kHugePage : 0;
    void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    char* start = static_cast<char*>(mapped);
    if (!slack) return start;
    size_t before = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    if (before) munmap(start, before);
    munmap(start + before + bytes, slack - before);
#ifdef MADV_HUGEPAGE
    madvise(start + before, bytes, MADV_HUGEPAGE);
#endif
    return start + before;
}

class Pool {
public:
    char* take(size_t capacity) {
        std::vector<char*>& free = free_[capacity];
        if (free.empty()) return map_pages(capacity);
        char* data = free.back();
        free.pop_back();
        kept_ -= capacity;
        return data;
    }

    void give(char* data, size_t capacity) {
        free_[capacity].push_back(data);
        kept_ += capacity;
        trim();
    }

    void set_limit(size_t bytes) {
        limit_ = bytes;
        trim();
    }

private:
    // Largest first: those are on huge pages, which are the cheapest to get back.
    void trim() {
        for (auto entry = free_.rbegin(); kept_ > limit_; ++entry) {
            auto& [capacity, free] = *entry;
            for (; kept_ > limit_ && !free.empty(); free.pop_back()) {
                munmap(free.back(), capacity);
                kept_ -= capacity;
            }
        }
    }

    std::map<size_t, std::vector<char*>> free_;
    size_t kept_ = 0;
    size_t limit_ = 32 << 20;
};

// Never destroyed, since buffers may be freed as late as the interpreter's exit.
Pool& pool() {
    static Pool* const instance = new Pool;
    return *instance;
}

}  // namespace

BufferPtr Buffer::allocate(size_t bytes) {
    if (bytes > SIZE_MAX / 2) throw std::bad_alloc();
    auto buffer = std::make_shared<Buffer>();
    size_t capacity = bytes + kPadding;
    if (capacity < kPooledFrom) {
        buffer->data_ = static_cast<char*>(std::malloc(capacity));
        if (!buffer->data_) throw std::bad_alloc();
    } else {
        capacity = size_class(capacity);
        buffer->data_ = pool().take(capacity);
    }
    buffer->size_ = bytes;
    buffer->capacity_ = capacity;
    return buffer;
}

BufferPtr Buffer::holding(std::vector<BufferPtr> buffers) {
    std::erase(buffers, nullptr);
    buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
    if (buffers.size() == 1) return buffers[0];
    auto holder = std::make_shared<Buffer>();
    for (const BufferPtr& buffer : buffers) holder->size_ += buffer->size_;
    holder->held_ = std::move(buffers);
    return holder;
}

Buffer::~Buffer() {
    if (capacity_ < kPooledFrom) std::free(data_);
    else pool().give(data_, capacity_);
}

void set_pool_limit(size_t bytes) { pool().set_limit(bytes); }

}  // namespace thresher
