# One recipe serves both engines. `streamfix build-image` fills the context: files/ holds the
# base's own files with the patches applied, and expected.json what they were before.
ARG BASE

FROM ${BASE} AS stage
ARG SITE
USER 0
COPY . /streamfix/
RUN ["python3", "/streamfix/stage.py"]

# Only a copy happens here, so the entry point, user and environment stay the base's.
FROM ${BASE} AS patched
ARG SITE
COPY --from=stage ["/streamfix/files/", "${SITE}/"]

# For a base that holds files of other patches, which a copy cannot take away.
FROM patched AS pruned
ARG SITE
ARG REMOVED
ARG BASE_USER
USER 0
RUN ["sh", "-c", "cd \"$SITE\" && for f in $REMOVED; do rm -f $f ${f%/*}/__pycache__/$(basename $f .py).*.pyc; done"]
USER ${BASE_USER}
