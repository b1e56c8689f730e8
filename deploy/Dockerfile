# From the project's root: docker build -f deploy/Dockerfile -t driftarm .
FROM python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY policies /source/policies
COPY service /source/service
RUN python -m venv /opt/driftarm && /opt/driftarm/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/driftarm /opt/driftarm
# Numba compiles for the processor that it finds, so its cache is filled at the first start and not here.
ENV PATH=/opt/driftarm/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba \
    DRIFTARM_HOST=0.0.0.0 DRIFTARM_DATA_DIR=/data DRIFTARM_LOG_FORMAT=json
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=90s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["driftarm"]
CMD ["serve"]
