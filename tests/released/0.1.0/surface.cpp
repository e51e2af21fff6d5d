// Each public C++ name of 0.1.0, used as a program could use it. Most of it needs only to compile and link.

#include <abreast/abreast.hpp>

static_assert(sizeof(abreast::Covariance) && sizeof(abreast::Profile) && sizeof(abreast::Report) &&
              sizeof(abreast::Urgent) && sizeof(abreast::Param<int>) && sizeof(abreast::Concurrent));

#include <abreast/array.hpp>
#include <abreast/counters.hpp>
#include <abreast/cov.hpp>
#include <abreast/device_info.hpp>
#include <abreast/dim3.hpp>
#include <abreast/error.hpp>
#include <abreast/explain.hpp>
#include <abreast/host_task.hpp>
#include <abreast/kernel.hpp>
#include <abreast/param.hpp>
#include <abreast/profile.hpp>
#include <abreast/region.hpp>
#include <abreast/runtime.hpp>
#include <abreast/scope.hpp>
#include <abreast/source.hpp>
#include <abreast/stream.hpp>
#include <abreast/task.hpp>
#include <abreast/urgent.hpp>
#include <concepts>
#include <iostream>
#ifdef WITH_MPI
#include <abreast/halo.hpp>
#endif

#if !__has_include(<abreast/nvcc.hpp>) || !__has_include(<abreast/halo.hpp>)
#error A public header is gone.
#endif

namespace ab = abreast;
using std::optional, std::size_t, std::string, std::vector;
using Floats = ab::Array<float>;
using Path = std::filesystem::path;
using Progress = std::function<void(double)>;

// Evaluates it, and fixes its type.
#define IS(type, ...)                                                                  \
  static_assert(std::same_as<std::remove_cvref_t<decltype(__VA_ARGS__)>, type>); \
  static_cast<void>(__VA_ARGS__)

template <class... Types>
constexpr bool are_copyable = (std::copyable<Types> && ...);
template <class... Types>
constexpr bool are_movable = (std::movable<Types> && ...);
template <class Base, class... Types>
constexpr bool derive_from = (std::derived_from<Types, Base> && ...);

static_assert(are_copyable<Floats, ab::Counters, ab::DeviceInfo, ab::Dim3, ab::Kernel, ab::Kernel::Launcher,
                           ab::Param<int>, ab::Plan, ab::Queue, ab::Region, ab::Report, ab::Runtime, ab::Source,
                           ab::Task, ab::Future<int>, ab::TaskTimes, ab::Finding>);
static_assert(are_movable<ab::Covariance, ab::Profile, ab::Reservation>);
static_assert(std::regular<ab::Dim3> && std::regular<ab::Runtime> && std::regular<ab::Source> &&
              std::regular<ab::Header>);
static_assert(derive_from<std::runtime_error, ab::Error> && derive_from<ab::DeviceError, ab::DeviceFault> &&
              derive_from<ab::Task, ab::Future<int>>);
static_assert(derive_from<ab::Error, ab::ArgumentError, ab::StateError, ab::CompileError, ab::OutOfMemory,
                          ab::DeviceError, ab::TraceError, ab::TaskError>);
static_assert(std::same_as<ab::Stream, CUstream_st*> && std::same_as<Floats::value_type, float> &&
              std::same_as<ab::Regions, vector<ab::Region>>);

struct Sizes {
  unsigned x, y, z;
};
static_assert(ab::Dim3() == ab::Dim3(1, 1, 1) && ab::Dim3(2, 3).count() == 6 && ab::Dim3(Sizes{2, 3, 4}).z == 4 &&
              ab::Dim3(size_t{5}).x == 5 && ab::Dim3(5, 6).y == 6);

void use_errors() {
  IS(int, ab::DeviceError("text").status());
  IS(int, ab::DeviceFault("text", 700).status());
  IS(std::exception_ptr, ab::TaskError("text", nullptr).cause());
  throw ab::ArgumentError(ab::Error("text").what());
}

void use_arrays(const Floats& x, vector<float>& values, const ab::Param<Floats>& chosen) {
  IS(size_t, Floats().size());
  IS(size_t, x.bytes());
  IS(bool, x.empty());
  IS(bool, x.is_pinned());
  IS(float*, x.data());
  IS(Floats, x.slice(0, 1));
  IS(ab::Array<int>, x.as<int>());
  IS(vector<float>, x.to_vector());
  IS(std::span<float>, x.host());
  x.wait();
  IS(ab::Task, ab::copy(x, x));
  IS(ab::Task, ab::copy(x, values));
  IS(ab::Task, ab::copy(chosen, chosen));
  ab::copy(values, x);
  ab::copy(std::span(values), x);
  IS(ab::Task, ab::zero(x));
  IS(ab::Task, ab::zero(chosen));
}

// Each is both a member of a Runtime and a function for the default one.
#define EITHER(type, ...)            \
  IS(type, runtime.__VA_ARGS__); \
  IS(type, ab::__VA_ARGS__)

void use_runtimes(const ab::Runtime& runtime, const Floats& x, float* pointer, ab::Stream stream) {
  const auto answer = [] { return 42; };
  const auto nothing = [] {};
  const auto answer_on = [](ab::Stream) { return 42; };
  const auto array_on = [](ab::Stream) { return Floats(); };
  const auto nothing_on = [](ab::Stream) {};
  IS(bool, ab::Runtime("cpu") == ab::Runtime());
  EITHER(ab::DeviceInfo, device_info());
  EITHER(ab::Counters, counters());
  EITHER(ab::Kernel, kernel("text"));
  EITHER(ab::Kernel, kernel(string("text"), "name"));
  EITHER(ab::Kernel, kernel(Path("file.cu"), string("name")));
  EITHER(ab::Kernel, kernel(ab::Source{"text"}, {.name = "name", .options = {"-DA"}, .reads = {0}}));
  EITHER(vector<ab::Kernel>, kernels("text", {"one", "two", "three"}));
  EITHER(Floats, empty<float>(1));
  EITHER(Floats, zeros<float>(1));
  EITHER(Floats, pinned<float>(1));
  EITHER(Floats, array(vector<float>()));
  EITHER(Floats, array<float>({1, 2}));
  EITHER(Floats, array(x));
  EITHER(Floats, asarray(pointer, 1));
  EITHER(Floats, asarray(pointer, 1, stream, std::make_shared<int>()));
  EITHER(ab::Queue, queue());
  EITHER(ab::Queue, queue(ab::RunOn::own_thread));
  EITHER(ab::Queue, queue(ab::RunOn::caller));
  EITHER(ab::Task, host_task(nothing));
  EITHER(ab::Future<int>, host_task(answer, {.reads = {x}, .writes = {pointer}, .queue = ab::Queue(), .name = "name",
                                             .if_skipped = std::function<void(const string&)>()}));
  EITHER(ab::Task, task(nothing_on));
  EITHER(ab::Future<Floats>, task(array_on));
  EITHER(ab::Future<int>,
         task(answer_on, {.reads = {x}, .writes = {x}, .capture = true, .name = "name", .whole_gpu = true}));
  EITHER(ab::Reservation, reserve(8));
  EITHER(void, flush());
  EITHER(void, wait());
}

void use_kernels(const ab::Kernel& kernel, const Floats& x, float* pointer, ab::Param<int> number) {
  const ab::Kernel::Launcher launcher = kernel[{1, {2, 3}, 16}];
  IS(ab::Task, launcher(x, ab::read(x), pointer, ab::read(pointer), number, 1, 2.0, true, Sizes{}));
  IS(ab::Task, kernel[{.grid = 1, .block = 2, .shared_bytes = 3, .reads = {x, pointer, ab::param(x)}, .writes = {x},
                       .name = "name", .cooperative = true}]());
  IS(string, kernel.name());
  IS(string, kernel.why_not_batched());
  IS(Floats, kernel.symbol<float>("name"));
  IS(ab::Source, ab::read_source("file.cu"));
  IS(ab::Param<int>, ab::param(1));
  IS(int, ab::Param<int>(1).value());
  IS(Floats, ab::param(x).value());
  number.set(2);
  number.swap_values(number);
}

void use_scopes(const ab::Task& task, const ab::Future<int>& future, const Floats& x) {
  const ab::Concurrent concurrent;
  const ab::Urgent urgent;
  const ab::Reservation reservation = ab::reserve(8);
  IS(std::uint32_t, reservation.sms());
  IS(std::uint32_t, reservation.other_sms());
  const ab::Plan plan = ab::record([] {});
  std::cout << ab::record([] {}, {.tune = true});
  IS(ab::Task, plan.run());
  IS(bool, ab::Task().done());
  task.wait();
  task.result();
  static_assert(std::same_as<decltype(future.result()), int&>);
  IS(int, ab::Future<int>(future).result());
  ab::wait(task, future, x, vector<ab::Task>(), vector<Floats>());
}

void use_covariance(const Floats& x, const vector<int>& rows) {
  ab::Covariance total(2);
  IS(ab::Covariance, total.update(x).update(rows).update(rows, Progress()).merge(ab::Covariance(2, ab::Runtime())));
  IS(std::uint64_t, total.count());
  IS(vector<double>, total.mean());
  IS(ab::Array<double>, total.cov());
  IS(ab::Array<double>, total.cov(0));
  IS(ab::Array<double>, total.corrcoef());
  IS(ab::Array<double>, ab::cov(x, 2));
  IS(ab::Array<double>, ab::corrcoef(rows, 2));
}

void use_reports() {
  ab::Profile profile;
  profile = ab::Profile(ab::Runtime());
  profile.stop();
  profile.save("trace.json.gz");
  IS(vector<ab::TaskTimes>, profile.tasks());
  IS(ab::Report, profile.report());
  IS(ab::Report, ab::explain("trace", {.from_ms = 1, .to_ms = 2, .range = "name", .progress = Progress()}));
  const ab::Report report = ab::explain("trace");
  IS(vector<ab::DeviceFigures>, report.devices());
  IS(vector<ab::Finding>, report.findings());
  IS(vector<string>, report.notes());
  IS(string, report.text());
  IS(string, report.text({.colour = true, .columns = 80}));
  IS(string, report.json());
  IS(string, report.html());
  std::cout << report << profile.tasks()[0] << ab::device_info();
}

#ifdef WITH_MPI
void use_halos(const ab::HaloLists& lists, const Floats& x) {
  static_assert(std::same_as<ab::HaloLists, std::map<int, vector<std::int64_t>>>);
  const ab::Halo halo(MPI_COMM_WORLD, lists, {{1, {0}}});
  ab::Halo(MPI_COMM_WORLD, lists, lists, {.runtime = ab::Runtime(), .timeout = std::chrono::seconds(1)});
  IS(ab::Task, halo.update(x));
  IS(ab::Task, halo.update(x, 3));
  IS(ab::Task, halo.accumulate(x));
  IS(ab::Task, halo.accumulate(x, 3));
  IS(ab::Task, halo.sum(x));
}
#endif

int failures = 0;
#define HOLDS(...) ((__VA_ARGS__) || (++failures, std::cerr << "No longer so: " #__VA_ARGS__ "\n"))

// The structs are aggregates, so a program may count on their fields' order and defaults.
int main() {
  const Floats x;
  const ab::LaunchOptions launch{2, 3, 4, {x}, {x, x}, "name", true};
  HOLDS(launch.grid.x == 2 && launch.block.x == 3 && launch.shared_bytes == 4 && launch.reads.size() == 1 &&
        launch.writes.size() == 2 && launch.name == "name" && launch.cooperative);
  const ab::LaunchOptions usual;
  HOLDS(usual.grid.count() == 1 && usual.block.count() == 1 && usual.shared_bytes == 0 && !usual.cooperative);
  const ab::TaskOptions task{{x}, {x, x}, true, "name", false};
  HOLDS(task.reads.size() == 1 && task.writes.size() == 2 && task.capture && task.name == "name" && !task.whole_gpu);
  HOLDS(!ab::TaskOptions().capture && !ab::TaskOptions().whole_gpu);
  const ab::HostTaskOptions host{{x}, {x, x}, ab::Queue(), "name", [](const string&) {}};
  HOLDS(host.reads.size() == 1 && host.writes.size() == 2 && host.name == "name" && host.if_skipped);
  const ab::KernelOptions kernel{"name", {"-DA"}, {1, 2}};
  HOLDS(kernel.name == "name" && kernel.options.size() == 1 && kernel.reads.size() == 2);
  const ab::Source source{"text", "file", {"-DA"}, {{"name", "header"}}};
  HOLDS(source.text == "text" && source.file_name == "file" && source.options.size() == 1 &&
        source.headers[0].name == "name" && source.headers[0].text == "header");
  HOLDS(ab::Source().file_name == "kernel.cu");
  HOLDS(ab::RecordOptions{true}.tune && !ab::RecordOptions().tune);
  HOLDS(ab::TextStyle{true, 80}.columns == 80 && !ab::TextStyle().colour && ab::TextStyle().columns == 100);
  const ab::ExplainOptions part{1, 2, "name", [](double) {}};
  HOLDS(part.from_ms == 1 && part.to_ms == 2 && part.range == "name" && part.progress && !ab::ExplainOptions().to_ms);
#ifdef WITH_MPI
  HOLDS(ab::HaloOptions().timeout == std::chrono::minutes(10) && !ab::HaloOptions().runtime);
#endif

  const ab::Counters ran = ab::Counters{2, 3, 4, 5, 6, 7, 8} - ab::Counters{1, 1, 1, 1, 1, 1, 1};
  HOLDS(ran.tasks == 1 && ran.launches == 2 && ran.batches == 3 && ran.batched_launches == 4 && ran.replays == 5 &&
        ran.graphs_built == 6 && ran.waits == 7);
  const ab::DeviceInfo info{"id", "name", true, 1, 2, 3, 4, 5, 6, 7, 8, 9, true, 10, 11, 12};
  HOLDS(info.id == "id" && info.name == "name" && info.is_gpu && info.compute_capability == 1 &&
        info.driver_version == 2 && info.sms == 3 && info.max_threads_per_sm == 4 &&
        info.max_threads_per_block == 5 && info.max_block.x == 6 && info.max_grid.x == 7 &&
        info.max_shared_bytes == 8 && info.memory_bytes == 9 && info.concurrent_kernels && info.copy_engines == 10 &&
        info.hardware_queues == 11 && info.priority_levels == 12);
  const ab::TaskTimes times{"name", 1.5, 2.5, 3, 4};
  HOLDS(times.name == "name" && times.start_us == 1.5 && times.end_us == 2.5 && *times.stream == 3 &&
        *times.batch == 4);
  const ab::DeviceFigures device{1, 2, "name", 3, 4, 5, 6.5, 7.5, 0.5};
  HOLDS(device.id == 1 && *device.rank == 2 && device.name == "name" && device.kernels == 3 && device.copies == 4 &&
        device.memsets == 5 && device.span_us == 6.5 && device.busy_us == 7.5 && *device.communication_overlap == 0.5);
  const ab::Finding found{"cause", 1, 2, 3.5, true, "place", "title", "summary", "fix", {{"name", 4.5, 5.5}}};
  HOLDS(found.cause == "cause" && found.device == 1 && *found.rank == 2 && *found.speedup == 3.5 &&
        found.assumes_independence && *found.location == "place" && found.title == "title" &&
        found.summary == "summary" && found.fix == "fix");
  const ab::Evidence& evidence = found.evidence[0];
  HOLDS(evidence.name == "name" && evidence.start_us == 4.5 && evidence.duration_us == 5.5);

  ab::Covariance total(1);
  HOLDS(total.update(vector{1, 3}).cov().to_vector() == vector{2.0});
  return failures != 0;
}
