# From the repository's root: docker build -f deploy/Dockerfile -t tallyfold .

FROM rust:1.100-slim-trixie AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        g++ libclang-dev libcurl4-openssl-dev libssl-dev make pkg-config zlib1g-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
# The caches spare later builds the compilation of RocksDB.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked \
    && cp target/release/tallyfold /usr/local/bin/tallyfold

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libcurl4t64 libssl3t64 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tallyfold \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin tallyfold \
    && install -d -o tallyfold -g tallyfold /var/lib/tallyfold
COPY --from=build /usr/local/bin/tallyfold /usr/local/bin/tallyfold
# Variables rather than flags, so that `docker exec … tallyfold query` finds the running server.
# The store is a level below the volume, whose root may hold lost+found.
ENV TALLYFOLD_DATA=/var/lib/tallyfold/store
ENV TALLYFOLD_LISTEN=0.0.0.0:9464
USER 10001:10001
VOLUME /var/lib/tallyfold
EXPOSE 9464
ENTRYPOINT ["tallyfold"]
CMD ["serve"]
