FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/tailgauge \
    && /opt/tailgauge/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --system --uid 10001 --home-dir /data tailgauge \
    && install --directory --owner tailgauge /data /opt/kernels
COPY --from=build /opt/tailgauge /opt/tailgauge
ENV PATH=/opt/tailgauge/bin:$PATH TAILGAUGE_DATA_DIR=/data NUMBA_CACHE_DIR=/opt/kernels
USER 10001
WORKDIR /data
RUN tailgauge compile
EXPOSE 8000
ENTRYPOINT ["tailgauge"]
CMD ["serve", "--host", "0.0.0.0"]
