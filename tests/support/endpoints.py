"""Reading /healthz and /metrics as a kubelet and a Prometheus do."""

import http.client
import ssl

from prometheus_client.parser import text_string_to_metric_families


def trusting_anyone():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def fetch(port, path, method="GET", context=None):
    """(status, text), or None while nothing listens."""
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context or trusting_anyone(), timeout=30)
    try:
        connection.request(method, path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    except ConnectionRefusedError:
        return None
    finally:
        connection.close()


def metric(text, name, **labels):
    """The sum of the samples that have these labels, or None when there are none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
