#include "bindings/mpi_communicator.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <utility>

namespace abreast::python {
namespace {

using namespace detail;

// No library's MPI_Status is larger.
using Status = std::array<std::int64_t, 32>;

nb::object memory_of(const void* data, std::size_t bytes) {
  return nb::steal(PyMemoryView_FromMemory(static_cast<char*>(const_cast<void*>(data)),
                                           static_cast<Py_ssize_t>(bytes), PyBUF_WRITE));
}

// An exchange calls the library that mpi4py has loaded, since a busy thread would keep the GIL from it for 5
// ms at a time. The rest goes through the package's _Communicator. MPI's handles are ints in some libraries,
// and pointers in others.
template <class Handle>
class PythonCommunicator final : public halo::Communicator {
 public:
  explicit PythonCommunicator(nb::handle calls)
      : calls_(keep(calls)),
        facts_{nb::cast<int>(calls.attr("rank")), nb::cast<std::vector<int>>(calls.attr("members")),
               nb::cast<bool>(calls.attr("allows_any_thread"))} {}

  Facts facts() const override { return facts_; }

  void start_opening() override {
    const Gil gil;
    call("start_opening");
    is_in_python_ = true;
  }

  void start_messages(std::span<const halo::Message> sends, std::span<const halo::Message> receives,
                      int tag) override {
    for (const auto& [peer, bytes] : receives)
      check(receive_(bytes.data(), static_cast<int>(bytes.size()), byte_, peer, tag, comm_,
                     &requests_.emplace_back()));
    for (const auto& [peer, bytes] : sends)
      check(send_(bytes.data(), static_cast<int>(bytes.size()), byte_, peer, tag, comm_,
                  &requests_.emplace_back()));
  }

  void start_sum(void* values, int count, Scalar type) override {
    check(sum_(in_place_, values, count, types_.at(type), adding_, comm_, &requests_.emplace_back()));
  }

  void start_all_to_all(std::span<std::int64_t> one_for_each) override {
    const Gil gil;
    call("start_all_to_all", memory_of(one_for_each.data(), one_for_each.size_bytes()));
    is_in_python_ = true;
  }

  bool test() override {
    if (std::exchange(is_in_python_, false)) {
      const Gil gil;
      is_in_python_ = !nb::cast<bool>(call("test"));
      if (!is_in_python_) comm_ = value_of<Handle>("comm");
    }
    Status status{};
    for (int has_finished = 1; has_finished != 0 && !requests_.empty();) {
      check(test_(&requests_.back(), &has_finished, status.data()));
      if (has_finished != 0) requests_.pop_back();
    }
    return !is_in_python_ && requests_.empty();
  }

  void* function(const char* name) const override {
    const Gil gil;
    return value_of<void*>(name);
  }

  void set_published(const std::string& name, bool is_published) override {
    const Gil gil;
    call("set_published", name, is_published);
  }

  bool is_published(const std::string& name) override {
    const Gil gil;
    return nb::cast<bool>(call("is_published", name));
  }

  void notify(int peer, std::span<const std::byte> notice) override {
    Handle request{};
    check(send_(const_cast<std::byte*>(notice.data()), static_cast<int>(notice.size()), byte_, peer, 0, comm_,
                &request));
    check(forget_(&request));
  }

  bool take_notice(std::span<std::byte> notice) override {
    Status status{};
    int has_come = 0;
    check(probe_(any_source_, 0, comm_, &has_come, status.data()));
    if (has_come != 0)
      check(
          take_(notice.data(), static_cast<int>(notice.size()), byte_, any_source_, 0, comm_, status.data()));
    return has_come != 0;
  }

  void abort() noexcept override {
    const Gil gil;
    Py_XDECREF(PyObject_CallMethod(calls_.get(), "abort", nullptr));
  }

 private:
  static void check(int status) {
    if (status != 0) throw StateError("MPI failed with the error code " + std::to_string(status) + ".");
  }

  template <class Value>
  Value value_of(const char* name) const {
    const auto number = nb::cast<std::uintptr_t>(call("value_of", name));
    if constexpr (std::is_pointer_v<Value>) {
      return reinterpret_cast<Value>(number);
    } else {
      return static_cast<Value>(number);
    }
  }

  // Python's error must not outlive the GIL.
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    try {
      return call_user(nb::handle(calls_.get()).attr(method), nb::make_tuple(arguments...));
    } catch (const nb::python_error& error) {
      throw StateError(std::string("MPI failed: ") + nb::repr(error.value()).c_str());
    }
  }

  Kept calls_;
  Facts facts_;

  using Post = int (*)(void*, int, Handle, int, int, Handle, Handle*);
  using Sum = int (*)(void*, void*, int, Handle, Handle, Handle, Handle*);
  using Test = int (*)(Handle*, int*, void*);
  using Forget = int (*)(Handle*);
  using Probe = int (*)(int, int, Handle, int*, void*);
  using Take = int (*)(void*, int, Handle, int, int, Handle, void*);
  Post send_ = value_of<Post>("MPI_Isend");
  Post receive_ = value_of<Post>("MPI_Irecv");
  Sum sum_ = value_of<Sum>("MPI_Iallreduce");
  Test test_ = value_of<Test>("MPI_Test");
  Forget forget_ = value_of<Forget>("MPI_Request_free");
  Probe probe_ = value_of<Probe>("MPI_Iprobe");
  Take take_ = value_of<Take>("MPI_Recv");
  int any_source_ = value_of<int>("ANY_SOURCE");
  void* in_place_ = value_of<void*>("IN_PLACE");
  Handle adding_ = value_of<Handle>("SUM");
  Handle byte_ = value_of<Handle>("BYTE");
  std::map<Scalar, Handle> types_{{Scalar::uint8, value_of<Handle>("UINT8_T")},
                                  {Scalar::uint32, value_of<Handle>("UINT32_T")},
                                  {Scalar::uint64, value_of<Handle>("UINT64_T")},
                                  {Scalar::float32, value_of<Handle>("FLOAT")},
                                  {Scalar::float64, value_of<Handle>("DOUBLE")}};
  Handle comm_{};
  std::vector<Handle> requests_;
  bool is_in_python_ = false;
};

}  // namespace

std::unique_ptr<detail::halo::Communicator> communicator_over(nb::handle calls) {
  if (nb::cast<std::size_t>(calls.attr("handle_bytes")) == sizeof(int))
    return std::make_unique<PythonCommunicator<int>>(calls);
  return std::make_unique<PythonCommunicator<void*>>(calls);
}

}  // namespace abreast::python
