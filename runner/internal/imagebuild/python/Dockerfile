# The image of a Singer tap or target. Nothing of a Hub's entry is written here: it is all in recipe.json.
ARG PYTHON_IMAGE

# Local packages and the address of a mirror, which may hold a password, stay in this stage.
FROM $PYTHON_IMAGE AS install
USER 0
COPY install /install
RUN ["python3", "/install/install.py"]

FROM $PYTHON_IMAGE
COPY --from=install /opt/singer /opt/singer
ARG WORK_DIR
WORKDIR $WORK_DIR
USER 65532:65532
ENV HOME=/tmp PYTHONUNBUFFERED=1 AIRBYTE_ENTRYPOINT=/opt/singer/start
ENTRYPOINT ["/opt/singer/start"]
COPY descriptor.json /opt/singer/
