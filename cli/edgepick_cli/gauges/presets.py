"""The metrics that count the running and waiting tasks of well-known model servers."""

from typing import NamedTuple


class LoadMetrics(NamedTuple):
    gauges: tuple[str, ...] = ()
    # Counters of the microseconds that tasks have run, for a server whose gauges count only waiting tasks.
    run_time_counters: tuple[str, ...] = ()


PRESETS = {
    "vllm": LoadMetrics(("vllm:num_requests_running", "vllm:num_requests_waiting")),
    "llama.cpp": LoadMetrics(("llamacpp:requests_processing", "llamacpp:requests_deferred")),
    "triton": LoadMetrics(
        ("nv_inference_pending_request_count",),
        tuple(f"nv_inference_compute_{stage}_duration_us" for stage in ("input", "infer", "output")),
    ),
}
