FROM python:3.13-slim
COPY subnets.py /usr/local/bin/
USER 65532
