import numpy as np
import pytest

import abreast as ab


def zeros():
    return ab.zeros(4, np.float32)


def test_an_urgent_task_is_not_held(k, ran):
    add, held, small = k.add, zeros(), zeros()
    ab.wait()
    with ab.concurrent():
        add[1, 4](held, 1)
        with ab.urgent():
            add[1, 4](small, 2)
            assert small.numpy()[0] == 2
        add[1, 4](small, 2)
        assert ran().launches == 1


def test_urgency_is_recorded(k):
    data = zeros()
    with ab.record() as plan, ab.urgent():
        k.add[1, 4](data, 1)
    plan.run()
    assert "add[1, 4]; urgent" in str(plan)
    assert data.numpy()[0] == 1


@pytest.mark.filterwarnings("ignore:No SMs are reserved")
def test_reserve_refuses_none_all_and_a_second():
    sms = ab.device_info().sms
    for asked in (0, sms if ab.device_info().is_gpu else -1, 1.5, 1 << 70):
        with pytest.raises(ab.ArgumentError, match="reserve: "), ab.reserve(asked):
            pass
    with ab.reserve(2) as got, pytest.raises(ab.StateError, match="already"), ab.reserve(2):
        pass
    assert got == (ab.Reservation(2, sms - 2) if ab.device_info().is_gpu else ab.Reservation(0, sms))


def test_each_note_is_one_warning_at_the_users_line(run_script):
    result = run_script(
        """
        import types, warnings
        add, data = ab.kernel("__global__ void add(double* d) { d[0] += 1; }"), ab.zeros(1)
        interface = {"shape": (1,), "typestr": "<f8", "data": (data.ptr, 0)}
        theirs = types.SimpleNamespace(__cuda_array_interface__=interface)
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            for _ in range(2):
                with ab.reserve(2), ab.urgent():
                    add[1, 1](theirs)
        for warning in seen:
            print(warning.filename, str(warning.message)[:20])
        """,
        ABREAST_DEVICE="cpu",
    )
    assert result.stdout == "<string> No SMs are reserved,\n<string> An urgent task uses \n", result.stderr


def test_a_tuned_plan_says_what_it_tried(k):
    data = [zeros() for _ in range(8)]
    with ab.record(tune=True) as plan:
        for array in data:
            k.add[1, 4](array, 1)
    for _ in range(12):
        plan.run()
    assert [array.numpy()[0] for array in data] == [12] * 8
    assert "Tuning tried:" in str(plan)
    assert "It chose" in str(plan)
