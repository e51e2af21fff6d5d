report = ab.explain("examples/traces/stalled_solver.json.gz")  # also from_ms, to_ms, range and progress
first = report.findings[0]
assert (first.cause, first.location) == ("host-sync", "stalled_solver.py:20 in residual, aten::item")
print(report)  # in a notebook, a bare `report` shows the page
