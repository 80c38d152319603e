# The image of every pod in rayjob.yaml. From the checkout's root:
#     docker build --file cluster/Dockerfile --tag YOUR_REGISTRY/distboost:0.2.0 .
FROM python:3.11-slim

# KubeRay's health probes call wget, and it submits the job through the dashboard, which ray[default] brings.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /source/
COPY distboost /source/distboost
RUN pip install --no-cache-dir '/source[s3]' 'ray[default]==2.61.0'

RUN useradd --create-home --uid 1000 distboost
USER 1000
WORKDIR /home/distboost
# With this file the head asks no cloud's metadata service where it runs.
RUN echo '{}' >ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
