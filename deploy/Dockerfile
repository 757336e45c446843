# From the root of the repository: docker build -f deploy/Dockerfile -t REGISTRY/afflint:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY rules rules
RUN cargo build --release --locked

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/afflint /usr/local/bin/afflint
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/afflint"]
