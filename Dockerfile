FROM debian:bookworm-slim AS runtime
# LightGBM needs libgomp1.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 libgomp1 ca-certificates \
    && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
# Numba's cache is valid for one exact time of each source file, and image layers keep whole seconds only.
RUN python3 -m venv /opt/goingrate \
    && /opt/goingrate/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && find /opt/goingrate -name '*.py' -exec touch --date=@1000000000 {} + \
    && /opt/goingrate/bin/python -m compileall -q /opt/goingrate/lib

FROM runtime
COPY --from=build /opt/goingrate /opt/goingrate
ENV PATH=/opt/goingrate/bin:$PATH NUMBA_CACHE_DIR=/var/cache/goingrate
# The demo compiles the kernels. Numba reads only a cache that it could write to, whichever user it runs as.
RUN goingrate demo --no-serve --folder /tmp/demo \
    && rm -r /tmp/demo \
    && chmod -R a+rwX /var/cache/goingrate \
    && useradd --uid 10001 goingrate \
    && install -d -o goingrate /data
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/live'); assert c.getresponse().status == 200"]
ENTRYPOINT ["goingrate"]
CMD ["serve", "--host", "0.0.0.0"]
