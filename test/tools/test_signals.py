import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.series import Series
from meta_agent_ros.tools.signals import lag, spectrum, statistics, timing

from support.tuning_data import save_bag

TIME = np.arange(3000) / 100


def smooth_noise(seed, size=30_000):
    """A function of time."""
    noise = np.random.default_rng(seed).normal(size=size)
    values = signal.sosfiltfilt(signal.butter(2, 0.004, output="sos"), noise)
    return lambda time: np.interp(time, np.linspace(-10, 40, size), values)


@settings(max_examples=40)
@given(st.floats(0.6, 20), st.integers(0, 1000))
def test_sine_is_found_amid_noise_drift_jitter_and_a_gap(frequency, seed):
    random = np.random.default_rng(seed)
    time = np.delete(TIME + random.uniform(0, 0.003, 3000), np.s_[400:450])
    values = 5 + 0.3 * time + 0.1 * np.sin(2 * np.pi * frequency * time)
    first = spectrum(Series(time + 1.7e9, values + random.normal(0, 0.05, len(time)))).peaks[0]
    assert first["frequency_hz"] == pytest.approx(frequency, abs=0.01)
    assert first["amplitude"] == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_noise_drift_steps_and_constants_have_no_oscillation(seed):
    noise = np.random.default_rng(seed).normal(size=3000)
    for values in noise, noise.cumsum(), TIME**2, 1.0 * (seed + 9 < TIME), TIME * 0 + seed, TIME:
        assert spectrum(Series(TIME, values)).peaks == []


def test_small_fast_wobble_is_found_beside_a_large_slow_motion():
    values = np.sin(2 * np.pi * 0.2 * TIME) + 0.002 * np.sin(2 * np.pi * 11 * TIME)
    found = [peak["frequency_hz"] for peak in spectrum(Series(TIME, values)).peaks]
    assert found == pytest.approx([0.2, 11], abs=0.005)


@settings(max_examples=30)
@given(st.floats(-2, 2), st.sampled_from([1, -3]), st.integers(0, 100))
def test_lag_is_found_between_samples_at_different_rates(delay, gain, seed):
    source, slower = smooth_noise(seed), TIME[::3] + 0.004
    found = lag(Series(TIME, source(TIME)), Series(slower, 7 + gain * source(slower - delay)))
    assert found["lag_s"] == pytest.approx(delay, abs=0.002) and found["cautions"] == []
    assert found["correlation"] == pytest.approx(np.sign(gain), abs=0.01)


def test_doubtful_lags_say_so():
    sine, late = (Series(TIME, np.sin(2 * np.pi * (TIME - delay))) for delay in (0, 1.1))
    found = lag(sine, late)
    assert found["lag_s"] == pytest.approx(0.1, abs=1e-3) and "repeat" in found["cautions"][0]
    noise = Series(TIME, np.random.default_rng(0).normal(size=3000))
    assert "hardly related" in lag(sine, noise)["cautions"][-1]
    with pytest.raises(InputError, match="does not change"):
        lag(sine, Series(TIME, np.ones(3000)))
    with pytest.raises(InputError, match="different clocks"):
        lag(sine, Series(TIME + 1.7e9, sine.values))


def test_gaps_disorder_and_nan_are_counted():
    time = np.delete(TIME, np.r_[100:149, 1000:1009])
    time[[5, 6]] = time[[6, 5]]
    found = timing(time)
    assert (found["gaps"], found["out_of_order"], found["longest_gap_at_s"]) == (2, 1, 0.99)
    assert (found["longest_gap_s"], found["rate_between_gaps_hz"]) == pytest.approx((0.5, 100))
    figures = statistics(np.array([1, np.nan, 3, np.inf]))
    assert (figures["mean"], figures["max"], figures["not_finite"]) == (2, 3, 2)
    assert timing(np.zeros(9)) == {"samples": 9}


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_tools_read_a_bag_and_show_the_model_only_figures(bench, storage):
    source = smooth_noise(1)
    rows = [(t, float(source(t)), float(source(t - 0.12))) for t in TIME[:1000]]
    save_bag(bench.workspace / "bag", rows, storage)
    topics = bench.value("list_signals", bag="bag")["topics"]
    assert topics["/command"]["fields"] == ["data"] and topics["/command"]["rate_hz"] == 100
    assert "position[elbow]" in topics["/joint_states"]["fields"]
    names = {"first": "/command/data", "second": "/joint_states/position[elbow]"}
    assert bench.value("signal_lag", source="bag", **names)["lag_s"] == pytest.approx(
        0.12, abs=5e-3
    )
    record = bench(
        "summarise_signal", source="bag", signals=["command.data"], start=1.995, end=4.005
    )
    assert '"samples":201' in record.output and len(record.output) < 600
    assert "no samples" in bench("signal_lag", source="bag", start=99, **names).output


def test_csv_column_is_summarised_and_plotted(bench):
    lines = "".join(f"{t * 1e3:g};{np.sin(2 * np.pi * 3 * t):.4f}\n" for t in TIME)
    bench.put("log.csv", f"Time (ms);Speed\n{lines}")
    found = bench.value("summarise_signal", source="log.csv", signals=["speed"], plot=True)
    assert found["signals"]["speed"]["oscillations"][0]["frequency_hz"] == pytest.approx(3)
    assert (bench.database.data_dir / found["plot"]).read_bytes().startswith(b"\x89PNG")
