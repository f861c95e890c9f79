# Build from the repository's root:  docker build -f docker/Dockerfile --target frontend -t maskstream-frontend .
# Targets: frontend, worker-cpu, worker-cuda, worker-baked.

# The image that worker-baked adds the models to.
ARG WORKER=worker-cpu

FROM python:3.14-slim-trixie AS python
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /app

FROM python AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir dist .

FROM python AS service
# A named volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --no-create-home maskstream && install -d -o maskstream /cache
COPY docker/frontend.txt docker/
RUN pip install --no-deps --requirement docker/frontend.txt
ENV HOME=/tmp XDG_CACHE_HOME=/cache
ENTRYPOINT ["maskstream"]

FROM service AS frontend
RUN --mount=from=wheel,source=/app/dist,target=dist pip install --no-deps dist/*.whl
USER 10001
EXPOSE 8000 50051
CMD ["frontend"]

FROM service AS worker
# Give PyTorch's index of CPU wheels here to leave out CUDA's libraries, which the default x86-64 wheel needs to load.
ARG TORCH_INDEX_URL
COPY docker/worker.txt docker/
RUN pip install --constraint docker/frontend.txt --constraint docker/worker.txt ${TORCH_INDEX_URL:+--extra-index-url $TORCH_INDEX_URL} torch torchvision
RUN --mount=from=wheel,source=/app/dist,target=dist pip install --constraint docker/frontend.txt --constraint docker/worker.txt dist/*.whl
USER 10001
EXPOSE 9100
CMD ["worker", "--metrics-port", "9100"]

FROM worker AS worker-cpu
ENV MASKSTREAM_DEVICE=cpu

# PyTorch's wheels carry CUDA, and the container runtime mounts the driver.
FROM worker AS worker-cuda
ENV MASKSTREAM_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

# The weights lie outside /cache so that no volume hides them. Compiling is left to the machine that will run them.
FROM ${WORKER} AS worker-baked
USER root
ENV HF_HUB_CACHE=/opt/models
RUN --mount=type=tmpfs,target=/cache MASKSTREAM_DEVICE=cpu MASKSTREAM_RUNTIME=torch maskstream prepare && chmod -R a+rX $HF_HUB_CACHE
ENV HF_HUB_OFFLINE=1
USER 10001
