import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from descheduler.cli.flags import RunFlags
from descheduler.cli.run import run
from descheduler.cli.tracing import open_traces
from descheduler.decisions.results import Eviction, Report, Timing
from descheduler.errors import InputError, RunError

EVICTION = Eviction(namespace="shop", name="web-1", node="a", strategy="S", reason="r", predicted_nodes=["b"], wave=1)


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.batches = []

    def Export(self, request, context):
        self.batches += request.resource_spans
        return trace_service_pb2.ExportTraceServiceResponse()


@pytest.fixture
def collector():
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    collector.flag = f"--otel-collector-endpoint=127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield collector
    server.stop(0)


def trace_two_runs(*arguments):
    with open_traces(RunFlags(**run.make_context("run", ["--policy-config-file=p", *arguments]).params)) as traces:
        traces.record(time.time(), Report(time="", evictions=[EVICTION]), [Timing(strategy="S", profile="", seconds=1)])
        traces.record_failure(time.time(), RunError("no route"))


def text_of(attributes):
    return {each.key: each.value.string_value for each in attributes}


def test_runs_reach_the_collector_before_the_process_ends(collector):
    trace_two_runs(collector.flag, "--otel-trace-namespace=ops")
    good, bad = (span for batch in collector.batches for span in batch.scope_spans[0].spans)
    assert text_of(collector.batches[0].resource.attributes)["service.namespace"] == "ops"
    assert [event.name for event in good.events] == ["strategy", "eviction"]
    assert text_of(good.events[1].attributes)["podName"] == "web-1"
    assert (good.status.message, bad.status.message) == ("", "no route")


def test_a_sample_rate_of_0_sends_nothing(collector):
    trace_two_runs(collector.flag, "--otel-sample-rate=0")
    assert collector.batches == []


def test_a_missing_ca_is_an_error_unless_a_fallback_is_allowed(collector, tmp_path, caplog):
    arguments = collector.flag, f"--otel-transport-ca-cert={tmp_path / 'absent.pem'}"
    with pytest.raises(InputError, match=r"absent\.pem"):
        trace_two_runs(*arguments)
    trace_two_runs(*arguments, "--otel-fallback-no-op-on-error")
    assert "going on without traces" in caplog.text
    assert collector.batches == []
