#   docker build -t gpu_sip .
#   docker run --name qualified --gpus all gpu_sip
#   docker cp qualified:/home/sip/gpu_sip/qualification .
# The devel image, for compute-sanitizer.
FROM nvidia/cuda:12.9.1-devel-ubuntu24.04

# The C compiler and Python's headers are for the virtual GPU, which some tests start.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 sip \
    && install -d -o sip -g sip /home/sip/gpu_sip

USER 10001
WORKDIR /home/sip/gpu_sip
RUN python3 -m venv /home/sip/venv
ENV PATH=/home/sip/venv/bin:$PATH

COPY --chown=sip:sip . .
RUN pip install --no-cache-dir -e ".[cuda12,test]"

CMD ["python", "-m", "bench.qualify", "qualification"]
