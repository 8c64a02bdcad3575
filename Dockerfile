ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/edgepick
COPY . /source
RUN /opt/edgepick/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM ${BASE}
COPY --from=build /opt/edgepick /opt/edgepick
# Compiled code is kept in the image. It is made for a generic CPU, so that it loads on any host.
# As it listens beyond loopback, `serve` needs TLS with credentials, or EDGEPICK_ALLOW_UNAUTHENTICATED=1.
ENV PATH=/opt/edgepick/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/edgepick \
    NUMBA_CPU_NAME=generic \
    EDGEPICK_LISTEN=0.0.0.0:50051 \
    EDGEPICK_METRICS_LISTEN=0.0.0.0:9464
RUN useradd --uid 10001 edgepick && install -d -o edgepick /var/cache/edgepick
USER 10001
RUN edgepick compile
EXPOSE 50051 9464
ENTRYPOINT ["edgepick"]
CMD ["serve"]
