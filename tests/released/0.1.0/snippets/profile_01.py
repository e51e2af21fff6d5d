with ab.profile() as p:
    add[1, 4](y, x, 2, name="scale")
    ab.host_task(lambda: None, reads=[y], name="check")

scale, check = p.tasks
assert scale.name == "scale" and scale.end_us < check.end_us
print(p.report)  # p.save("trace.json.gz") keeps the trace
