"""A simulated program for each cause. With `fixed`, it follows the finding's advice."""

from simulated import DEFAULT, SLOTS, Program


def streams_of(count):
    return range(20, 20 + count)


def launch_bound(fixed, count, us):
    program = Program()
    streams = [*streams_of(count)] * 40
    if fixed:
        program.graph(streams, 1.5)
    for stream in [] if fixed else streams:
        program.launch(stream, 1.5)
    return program


def host_bound(fixed, count, us):
    program = Program()
    for stream in [*streams_of(count)] * 3:
        program.launch(stream, us)
        with program.range("prepare"):
            program.work(0 if fixed else 2 * us)
    return program


def gpu_full(fixed, count, us):
    program = Program()
    for stream in [*streams_of(count)] * 2:
        program.launch(20 if fixed else stream, us, blocks=50 * SLOTS)
    return program


def same_stream(fixed, count, us):
    program = Program()
    for stream in streams_of(count):
        program.launch(stream if fixed else 20, us, blocks=stream)
    return program


def same_stream__pipeline(fixed, count, us):
    program = Program()
    for stream in streams_of(count):
        program.copy(stream if fixed else 20, 45_000 * us)
        program.launch(stream if fixed else 20, us, blocks=SLOTS)
        program.copy(stream if fixed else 20, 45_000 * us, up=False)
    return program


def default_stream(fixed, count, us):
    program = Program(blocking_streams=not fixed)
    for stream in [*streams_of(count)] * 2:
        program.launch(stream, us)
        program.launch(DEFAULT, 3, name="note")
    return program


def host_sync(fixed, count, us, wait=Program.synchronize):
    program = Program()
    for stream in [*streams_of(count)] * 3:
        program.launch(stream, us)
        if not fixed:
            with program.range("check"):
                wait(program, stream)
    return program


def host_sync__polling(fixed, count, us):
    return host_sync(fixed, count, us, Program.poll)


def host_sync__reading_a_value(fixed, count, us):
    return host_sync(fixed, count, us, lambda program, stream: program.copy(stream, 8, up=False, pinned=False))


def pageable_copy(fixed, count, us):
    program = Program()
    for stream in [*streams_of(count)] * 2:
        program.copy(stream, 9000 * us, pinned=fixed)
        program.launch(stream, us)
        program.copy(stream, 9000 * us, up=False, pinned=fixed)
    return program


def allocation(fixed, count, us):
    return host_sync(fixed, count, us, lambda program, stream: program.free())


def event_wait(fixed, count, us):
    program, event = Program(), None
    for stream in [*streams_of(count)] * 2:
        if event is not None and not fixed:
            program.wait_for(stream, event)
        program.launch(stream, us)
        event = program.record(stream)
    return program


def queue_aliasing(fixed, count, us):
    program, streams = Program(), streams_of(8 * count)
    for stream in [*streams] * 4 if fixed else sorted([*streams] * 4):
        program.launch(stream, 10 * us)
    return program


def starved(fixed, count, us):
    program = Program()
    program.priorities[21] = -1 if fixed else 0
    for _ in range(count):
        program.launch(20, 4 * us, blocks=200 * SLOTS, name="interior")
        program.launch(21, 10, name="pack")
        program.synchronize(21)
        program.work(3 * us)
        program.synchronize(20)
    return program


def lazy_load(fixed, count, us):
    program = Program()
    for stream in streams_of(count):
        program.launch(stream, 10 * us, name=f"kernel{stream}", loads=0 if fixed else 400)
    return program


def launch_blocking(fixed, count, us):
    program = Program(launches_block=not fixed)
    for stream in [*streams_of(count)] * 2:
        program.launch(stream, us)
    return program


def separate_contexts(fixed, count, us):
    program = Program()
    for stream in [*streams_of(count)] * 2:
        program.launch(stream, us, context=1 if fixed else stream)
    return program


ALL = [
    launch_bound,
    host_bound,
    gpu_full,
    same_stream,
    default_stream,
    host_sync,
    host_sync__polling,
    host_sync__reading_a_value,
    pageable_copy,
    allocation,
    event_wait,
    queue_aliasing,
    same_stream__pipeline,
    starved,
    lazy_load,
    launch_blocking,
    separate_contexts,
]
