"""A small GPU of our own, which runs a program and writes its trace. It shares no code with the replay model."""

import itertools
import json
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass

SMS, QUEUES, DEFAULT = 100, 8, 7
SLOTS = 8 * SMS  # for blocks of 256 threads


@dataclass
class Op:
    name: str
    stream: int
    start: float
    end: float
    correlation: int
    blocks: int = 0  # 0 for a copy
    size: int = 0
    context: int = 1
    process: int = 500
    device: int = 0


@dataclass
class Call:
    name: str
    start: float
    end: float
    correlation: int
    thread: int
    process: int
    stream: int | None = None
    event: int | None = None


class Program:
    def __init__(self, *, blocking_streams=False, launches_block=False, process=500, device=0):
        self.blocking_streams, self.launches_block = blocking_streams, launches_block
        self.process, self.thread, self.device = process, process, device
        self.now, self.ops, self.calls, self.ranges, self.priorities = 0.0, [], [], [], {}
        self.stream_free, self.queue_free, self.queues, self.engine_free, self.events = {}, {}, {}, {}, []
        self.full_until = 0.0
        self.correlations = itertools.count(1)

    def call(self, name, until=0.0, cost=6.0, **facts):
        start, self.now = self.now, max(self.now + cost, until)
        self.calls.append(Call(name, start, self.now, next(self.correlations), self.thread, self.process, **facts))
        self.now += 2
        return self.calls[-1].correlation

    def work(self, us):
        self.now += us

    @contextmanager
    def range(self, name):
        start = self.now
        yield
        self.ranges.append((name, start, self.now, self.thread))

    def idle_at(self):
        return max(self.stream_free.values(), default=0)

    def _ready(self, stream, context):
        queue = self.queues.setdefault(stream, len(self.queues) % QUEUES)
        ready = max(self.now + 8, self.stream_free.get(stream, 0) + 1.5, self.queue_free.get(queue, 0) + 0.5)
        if self.blocking_streams:
            ready = max(ready, 2 + (self.idle_at() if stream == DEFAULT else self.stream_free.get(DEFAULT, 0)))
        others = [op.end + 60 for op in self.ops[-8:] if op.context != context]
        self.queue_free[queue] = ready = max([ready, *others])
        return ready

    def launch(self, stream, us, blocks=2, name="step", context=1, loads=0.0):
        began = self.now
        if loads:
            self.now = max(self.now, self.idle_at()) + loads
        start = self._ready(stream, context)
        if self.priorities.get(stream, 0) == 0:
            start = max(start, self.full_until - 3)
        if blocks >= SLOTS:
            self.full_until = start + us
        self.stream_free[stream] = start + us
        until, self.now = start + us + 3 if self.launches_block else self.now + 6, began
        correlation = self.call("cudaLaunchKernel", until)
        self.ops.append(Op(name, stream, start, start + us, correlation, blocks, 0, context, self.process, self.device))

    def graph(self, streams, us):
        """An H100 starts a traced graph's nodes 1.16 µs apart, as in traces/causes/launch-bound.fixed.json.gz."""
        start, correlation = self.now + 8, self.call("cudaGraphLaunch")
        for stream in streams:
            start = max(start + 1.16, self.stream_free.get(stream, 0) + 0.1)
            self.stream_free[stream] = start + us
            self.ops.append(Op("step", stream, start, start + us, correlation, 2, 0, 1, self.process, self.device))

    def copy(self, stream, size, *, up=True, pinned=True):
        start = max(self._ready(stream, 1), self.engine_free.get(up, 0) + 1)
        end = self.stream_free[stream] = self.engine_free[up] = start + 1 + size / (45_000 if pinned else 9000)
        host = "Pinned" if pinned else "Pageable"
        name = f"Memcpy HtoD ({host} -> Device)" if up else f"Memcpy DtoH (Device -> {host})"
        correlation = self.call("cudaMemcpyAsync", 0 if pinned else end + (-10 if up else 20))
        self.ops.append(Op(name, stream, start, end, correlation, 0, size, 1, self.process, self.device))

    def record(self, stream):
        self.events.append(self.stream_free.get(stream, 0))
        self.call("cudaEventRecord", cost=1, stream=stream, event=len(self.events) - 1)
        return len(self.events) - 1

    def wait_for(self, stream, event):
        self.stream_free[stream] = max(self.stream_free.get(stream, 0), self.events[event] + 1)
        self.call("cudaStreamWaitEvent", cost=1, stream=stream, event=event)

    def synchronize(self, stream=None):
        if stream is None:
            self.call("cudaDeviceSynchronize", self.idle_at() + 3)
        else:
            self.call("cudaStreamSynchronize", self.stream_free[stream] + 3, stream=stream)

    def poll(self, stream):
        while self.now < self.stream_free[stream] + 3:
            self.call("cudaStreamQuery", cost=1)

    def free(self):
        self.call("cudaFree", self.idle_at() + 10)

    @property
    def span(self):
        return max(op.end for op in self.ops) - min(op.start for op in self.ops)


def kineto(*programs):
    """As most of its files are: with no records of what a wait was for."""
    events = []

    def add(category, name, pid, tid, start, end, args):
        times = {"ts": round(1e9 + start, 3), "dur": round(end - start, 3)}
        events.append({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": args})

    for program in programs:
        for op in program.ops:
            shape = {"grid": [op.blocks, 1, 1], "block": [256, 1, 1], "blocks per SM": op.blocks / SMS}
            args = {"device": op.device, "context": op.context, "stream": op.stream, "correlation": op.correlation}
            args |= shape | {"registers per thread": 16} if op.blocks else {"bytes": op.size}
            add("kernel" if op.blocks else "gpu_memcpy", op.name, op.device, op.stream, op.start, op.end, args)
        for call in program.calls:
            args = {"correlation": call.correlation}
            add("cuda_runtime", call.name, call.process, call.thread, call.start, call.end, args)
        for name, start, end, thread in program.ranges:
            add("user_annotation", name, program.process, thread, start, end, {})
    properties = {"name": "Simulated", "numSms": SMS, "maxThreadsPerMultiprocessor": 2048}
    return {"deviceProperties": [{"id": device} | properties for device in range(2)], "traceEvents": events}


def write_kineto(path, *programs):
    path.write_text(json.dumps(kineto(*programs)))
    return path


def write_nsight(path, *programs, without=()):
    """Each process sees only its own GPU, as number 0."""
    tables, strings = {}, {}

    def add(table, **row):
        tables.setdefault(table, []).append(row)

    def string(text):
        return strings.setdefault(text, len(strings))

    for program in programs:
        pid = 1 << 48 | program.process << 24
        add("TARGET_INFO_CUDA_DEVICE", pid=program.process, cudaId=0, gpuId=program.device)
        for stream, context in {(op.stream, op.context) for op in program.ops}:
            flag = 3 if stream == DEFAULT else 1 if program.blocking_streams else 2
            where = {"processId": program.process, "contextId": context, "streamId": stream}
            add("TARGET_INFO_CUDA_STREAM", **where, flag=flag, priority=program.priorities.get(stream, 0) % 2**32)
        for op in program.ops:
            row = {"start": round(1000 * op.start), "end": round(1000 * op.end), "correlationId": op.correlation}
            row |= {"globalPid": pid, "deviceId": 0, "contextId": op.context, "streamId": op.stream}
            if op.blocks:
                shape = {"gridX": op.blocks, "gridY": 1, "gridZ": 1, "blockX": 256, "blockY": 1, "blockZ": 1}
                add("CUPTI_ACTIVITY_KIND_KERNEL", **row, **shape, demangledName=string(op.name), registersPerThread=16)
            else:
                host, up = int("Pinned" in op.name), "HtoD" in op.name
                kinds = {"copyKind": 1 if up else 2, "srcKind": host if up else 2, "dstKind": 2 if up else host}
                add("CUPTI_ACTIVITY_KIND_MEMCPY", **row, **kinds, bytes=op.size)
        for call in program.calls:
            row = {"start": round(1000 * call.start), "end": round(1000 * call.end), "correlationId": call.correlation}
            add("CUPTI_ACTIVITY_KIND_RUNTIME", **row, globalTid=pid | call.thread, nameId=string(call.name + "_v3020"))
            if call.stream is not None:
                table = "CUDA_EVENT" if call.name == "cudaEventRecord" else "SYNCHRONIZATION"
                where = {"globalPid": pid, "deviceId": 0, "contextId": 1, "streamId": call.stream}
                add(f"CUPTI_ACTIVITY_KIND_{table}", **row, **where, eventId=call.event)
        for name, start, end, thread in program.ranges:
            add("NVTX_EVENTS", start=round(1000 * start), end=round(1000 * end), text=name, globalTid=pid | thread)
    for device in range(2):
        add("TARGET_INFO_GPU", id=device, name="Simulated", smCount=SMS, maxWarpsPerSm=64, threadsPerWarp=32)
    for text, number in strings.items():
        add("StringIds", id=number, value=text)

    with closing(sqlite3.connect(path)) as database, database:
        for table in tables.keys() - set(without):
            rows = tables[table]
            database.execute(f"CREATE TABLE {table} ({', '.join(f'[{column}]' for column in rows[0])})")
            marks = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", [tuple(row.values()) for row in rows])
    return path
