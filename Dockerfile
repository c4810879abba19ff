ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
# The path of a Linux `toolgate` in the build context, to use in place of compiling.
ARG PREBUILT=
WORKDIR /source
COPY . .
RUN if [ -z "$PREBUILT" ]; then cargo build --release --locked --package toolgate-app; fi \
    && mkdir -p /out/data /out/root/usr/local/bin \
    && cp "${PREBUILT:-target/release/toolgate}" /out/root/usr/local/bin/toolgate \
    && cp --parents /etc/ssl/certs/ca-certificates.crt /out/root

FROM ${BASE_IMAGE}
COPY --from=build /out/root /
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV TOOLGATE_DATA_DIR=/data TOOLGATE_LISTEN=0.0.0.0:8484
VOLUME /data
EXPOSE 8484
ENTRYPOINT ["/usr/local/bin/toolgate"]
CMD ["serve"]
