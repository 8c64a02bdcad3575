ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/edgepick
COPY . /source
RUN /opt/edgepick/bin/pip install -qq --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/edgepick/bin/pip uninstall -qq --yes pip setuptools
# The host loads the fastest code that its CPU can run, so it never compiles and never writes.
RUN NUMBA_CACHE_DIR=/opt/edgepick/cache /opt/edgepick/bin/edgepick compile --portable

FROM ${BASE}
# Python's images leave out the standard library's bytecode, and a read-only root cannot keep it later.
RUN python3 -m compileall -q -x '/(test|tests|lib2to3|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 10001 edgepick
COPY --from=build /opt/edgepick /opt/edgepick
# As they listen beyond loopback, all three programs need TLS with credentials, or --allow-unauthenticated.
ENV PATH=/opt/edgepick/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/edgepick/cache \
    EDGEPICK_LISTEN=0.0.0.0:50051 \
    EDGEPICK_METRICS_LISTEN=0.0.0.0:9464 \
    EDGEPICK_PROXY_LISTEN=0.0.0.0:8470 \
    EDGEPICK_EDGE_LISTEN=0.0.0.0:8471
USER 10001
EXPOSE 50051 9464 8470 8471
# This is for `serve`. With the entry point edgepick-edge or edgepick-proxy, replace it or turn it off.
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s CMD ["edgepick-health"]
ENTRYPOINT ["edgepick"]
CMD ["serve"]
