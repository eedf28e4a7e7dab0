# From the root of a clone: docker build -f docker/Dockerfile -t gpuasm .
ARG BASE=docker.io/library/python:3.13-slim-trixie
FROM ${BASE}

# cuda13, cuda12 for drivers before 580, or empty for an image without GPU support.
ARG CUDA=cuda13
ARG EXTRAS=formats,dask

LABEL org.opencontainers.image.title="gpuasm" \
      org.opencontainers.image.description="Graph clustering on NVIDIA GPUs and CPUs, with the same answer on both"

# The slim base has no bytecode for the standard library, and a read-only root could never keep any.
RUN python -m compileall -q -x '/tests?/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 1000 --create-home gpuasm \
    && install -d -o gpuasm -g gpuasm /data \
    && python -m venv /opt/gpuasm

# Unlike an entry point, a .pth file also runs under `apptainer exec` and Kubernetes' `command`.
RUN --mount=type=bind,target=/source --mount=type=cache,target=/root/.cache/pip \
    /opt/gpuasm/bin/pip install "/source[${CUDA:+${CUDA},}${EXTRAS}]" \
    && packages="$(/opt/gpuasm/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
    && cp /source/docker/gpuasm_startup.py "${packages}" \
    && echo 'import gpuasm_startup; gpuasm_startup.prepare()' > "${packages}/gpuasm_startup.pth" \
    && /opt/gpuasm/bin/python -m compileall -q "${packages}/gpuasm_startup.py" \
    && chmod a+r "${packages}"/gpuasm_startup.* "${packages}"/__pycache__/gpuasm_startup.*

# Some Kubernetes services mount the driver in /usr/local/nvidia. NVIDIA_VISIBLE_DEVICES stays unset,
# or a pod that asked for no GPU could be given them all.
ENV PATH=/opt/gpuasm/bin:${PATH} \
    GPUASM_PRECOMPILED=/opt/gpuasm/kernels \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

# No CPU_TARGET means x86-64-v3 where the builder can run that, and otherwise generic.
ARG CPU_TARGET=
RUN python -m gpuasm.precompile "${GPUASM_PRECOMPILED}" ${CPU_TARGET:+--target "${CPU_TARGET}"}

# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /data
# As process 1, Python would ignore SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["gpuasm"]
CMD ["--help"]
