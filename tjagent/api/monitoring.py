"""A log line and a count for each request, and the listener that Prometheus reads."""

import time
from collections.abc import Iterator, Mapping, Sequence

import attrs
import prometheus_client as prometheus
import structlog
import trio
from prometheus_client.core import GaugeMetricFamily
from quart import Response, g, request
from quart_trio import QuartTrio

from tjagent.api.routing import Api
from tjagent.protocol.server.feeds import FeedLag
from tjagent.runtime import metrics
from tjagent.runtime.listening import listen, url_of
from tjagent.runtime.serving import new_app, serve

# Probes and the page's files would drown the rest.
_ROUTINE = frozenset({"health", "page.static_file"})
log = structlog.get_logger()


def record_requests(app: QuartTrio) -> None:
    """Requests are named by their route, since a path or a query may hold a signed token."""

    @app.before_request
    async def note_start() -> None:
        g.started = time.monotonic()

    @app.after_request
    async def record(response: Response) -> Response:
        route, status = request.endpoint or "unknown", response.status_code
        seconds = time.monotonic() - g.started
        metrics.REQUESTS.labels(route, status).inc()
        metrics.REQUEST_SECONDS.labels(route).observe(seconds)
        write = log.debug if route in _ROUTINE and status < 400 else log.info
        write("request", method=request.method, route=route, status=status, ms=round(seconds * 1e3))
        return response


@attrs.frozen
class _Present:
    """The gauges, read at each scrape."""

    _api: Api
    _lags: Mapping[str, Sequence[FeedLag]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        api = self._api
        for name, meaning, value in (
            ("live_runs", "Runs under way here", len(api.runs)),
            ("open_streams", "SSE streams and WebSockets", api.open_streams.total()),
            ("opencode_ready", "1 while OpenCode can take a turn", api.services.runtime.is_ready),
            ("draining", "1 once the service is stopping", api.runs.draining),
        ):
            yield GaugeMetricFamily(f"tjagent_{name}", meaning, value)
        feeds = [(project, feed) for project, own in self._lags.items() for feed in own]
        for name, meaning, field in (
            ("lag_seconds", "The age of a SCADA feed's newest reading", "lag_s"),
            ("stale", "1 while that is too old", "stale"),
            ("connected", "1 while a connector reaches its source", "connected"),
        ):
            gauge = GaugeMetricFamily(f"tjagent_feed_{name}", meaning, labels=["project", "feed"])
            for project, feed in feeds:
                if (number := getattr(feed, field)) is not None:
                    gauge.add_metric([project, feed.name], number)
            yield gauge


async def serve_metrics(api: Api, task_status: trio.TaskStatus[None]) -> None:
    """On a port of its own, if one is set: the public one never serves the metrics."""
    settings = api.services.settings
    if settings.agent_metrics_port is None:
        task_status.started()
        return
    app = new_app(__name__)

    @app.get("/metrics")
    async def scrape() -> Response:
        lags = await api.services.feed_lags() if api.services.feed_lags else {}
        text = prometheus.generate_latest() + prometheus.generate_latest(_Present(api, lags))
        return Response(text, content_type=prometheus.CONTENT_TYPE_LATEST)

    with listen(settings.agent_metrics_host, settings.agent_metrics_port) as listener:
        log.info("serving metrics", url=f"{url_of(listener)}/metrics")
        await serve(app, listener, task_status=task_status)
