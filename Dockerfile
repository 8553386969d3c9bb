ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
RUN python -m pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY pyproject.toml requirements.lock ./
# pyproject.toml says which packages, and the lock which versions and hashes. So the dev group stays out.
RUN python -m venv --without-pip /opt/whypod \
    && uv pip install --python /opt/whypod --require-hashes --only-binary :all: -r pyproject.toml -c requirements.lock
COPY README.md ./
COPY migrations migrations
COPY service service
RUN uv pip install --python /opt/whypod --no-deps .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp whypod \
    && install -d -o whypod -g whypod /var/lib/whypod
COPY --from=build /opt/whypod /opt/whypod
# SQLite goes to /var/lib/whypod. Credential plugins cache under HOME, and /tmp is all that they can write to.
ENV PATH=/opt/whypod/bin:$PATH HOME=/tmp XDG_DATA_HOME=/var/lib PYTHONUNBUFFERED=1 WHYPOD_HOST=0.0.0.0
# By number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
EXPOSE 8000 8001
ENTRYPOINT ["whypod"]
CMD ["serve"]
