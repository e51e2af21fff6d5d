#pragma once

// What a built module and its host know of each other. Both compile this text, so it includes nothing.
namespace abreast::detail::cpu::module_abi {

struct Index {
  unsigned x;
  unsigned y;
  unsigned z;
};

struct Work {
  Index grid_size;
  Index block_size;
  const void* arguments;
  Index block;                // the first to run
  unsigned long long blocks;  // how many, for a kernel that runs as plain loops
  Index thread;               // which one, for a kernel that runs on fibres
};

struct Exchange {
  unsigned long long value;  // the source lane's
  unsigned ballot;           // the lanes whose value was not 0
};

/// A place in a kernel's code, and in its stack.
struct Site {
  const void* code;
  const void* frame;
  const void* returns_to;
  const void* callers_frame;
};

/// What a lane of a warp that runs in step is about to do.
struct Event {
  enum class Kind {
    start,
    basic_block,
    read,
    poll,  // a volatile read, or a fence
    atomic,
    write,
    copy,  // the write that follows a read at the same site
  };

  Kind kind;
  Site site;
  const void* address;
  unsigned long long value;  // a digest of what is there now, for a poll or an atomic
};

/// Any of these may throw through the kernel's frames, to end it.
struct HostCalls {
  unsigned (*barrier)(bool vote);  // returns the votes in favour
  Exchange (*exchange)(unsigned mask, unsigned long long value, unsigned source_lane);
  unsigned (*step)(const Event&);  // returns the lanes that go on together
  void (*give_way)();              // to the block's other threads, where it has fibres
  void (*fail)(const char* assertion, const char* file, int line, Index block, Index thread);
  void* (*dynamic_shared)();  // never changes for one thread of the host
  long long (*nanoseconds)();
  void (*sleep)(unsigned nanoseconds);
};

struct ParameterEntry {
  const char* type;         // the mangled type void (*)(T)
  const char* number_type;  // the same for what an enumeration is stored as; else null
  unsigned offset;
  unsigned size;
  unsigned pointee_size;
};

struct KernelEntry {
  const char* tag;        // the mangled type Tag<&kernel>
  const char* spelling;   // its name in the source
  int instantiation;      // which of those asked for, or -1
  const char* variables;  // symbols, each followed by a new line
  bool needs_fibres;
  bool in_step;  // it is taken from the build whose warps run in step
  bool prints;
  unsigned max_threads;
  const ParameterEntry* parameters;
  unsigned parameter_count;
  void (*run)(const Work&);
  const KernelEntry* previous;
};

struct VariableEntry {
  const char* symbol;
  const char* name;
  bool in_step;  // as for a kernel
  bool constant;
  void* address;
  unsigned long long size;
  const char* type;  // of a function that takes its address
  const VariableEntry* previous;
};

/// A module's one exported symbol, `abreast_module`.
struct Exports {
  const KernelEntry* last_kernel;
  const VariableEntry* last_variable;
  HostCalls host;  // filled in by the host
};

}  // namespace abreast::detail::cpu::module_abi
