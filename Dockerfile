FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
WORKDIR /weir
COPY . .
RUN cargo build --locked --release --bin weir

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/weir weir
COPY --from=build /weir/target/release/weir /usr/local/bin/weir
USER 10001
WORKDIR /var/lib/weir
ENTRYPOINT ["weir"]
CMD ["run"]
