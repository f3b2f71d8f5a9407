# Mirrors: --build-arg PYTHON_IMAGE=… --build-arg PIP_INDEX_URL=… --build-arg NPM_CONFIG_REGISTRY=…
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
ARG PIP_INDEX_URL
ARG NPM_CONFIG_REGISTRY
ENV XDG_CACHE_HOME=/var/cache
# Node is needed only here, for npm: OpenCode is one binary, and the page's libraries are files.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends npm \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY requirements/run.txt ./
# Under /opt, where the sandbox's user can read it without any further capability.
RUN python -m venv /opt/tjagent \
    && /opt/tjagent/bin/pip install --no-cache-dir --no-deps --requirement run.txt
COPY pyproject.toml README.md ./
COPY tjagent tjagent
RUN /opt/tjagent/bin/pip install --no-cache-dir --no-deps . \
    && /opt/tjagent/bin/tjagent fetch --no-model \
    && chmod -R o+rX /opt/tjagent

FROM ${PYTHON_IMAGE}
# Debian keeps only the newest build of a package, so a pinned version would soon not install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl fonts-wqy-microhei libgomp1 libseccomp2 media-types tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 sandbox \
    && useradd --uid 10001 --gid 10001 --no-create-home --no-log-init sandbox
COPY --from=build /opt/tjagent /opt/tjagent
COPY --from=build /var/cache/tjagent /var/cache/tjagent
ENV PATH=/opt/tjagent/bin:$PATH XDG_CACHE_HOME=/var/cache AGENT_HOST=0.0.0.0
WORKDIR /app
VOLUME ["/app/data", "/app/.agent-workspaces"]
EXPOSE 8787
# The first start may have a local model to fetch.
HEALTHCHECK --interval=10s --start-period=30m \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8787/health"]
# The service stays root so that it can run each command as UID 10001, apart from its own files.
ENTRYPOINT ["tini", "--", "tjagent"]
CMD ["serve"]
